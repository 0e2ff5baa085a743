"""The columns of a Snowplow event."""

from platform_data_assets.storage.schema import BIGINT, BOOL, DOUBLE, TEXT, TIMESTAMP, Schema


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


ENRICHED_FIELDS = _names("""
    app_id platform etl_tstamp collector_tstamp dvce_created_tstamp event event_id txn_id name_tracker
    v_tracker v_collector v_etl user_id user_ipaddress user_fingerprint domain_userid domain_sessionidx
    network_userid geo_country geo_region geo_city geo_zipcode geo_latitude geo_longitude
    geo_region_name ip_isp ip_organization ip_domain ip_netspeed page_url page_title page_referrer
    page_urlscheme page_urlhost page_urlport page_urlpath page_urlquery page_urlfragment refr_urlscheme
    refr_urlhost refr_urlport refr_urlpath refr_urlquery refr_urlfragment refr_medium refr_source
    refr_term mkt_medium mkt_source mkt_term mkt_content mkt_campaign contexts se_category se_action
    se_label se_property se_value unstruct_event tr_orderid tr_affiliation tr_total tr_tax tr_shipping
    tr_city tr_state tr_country ti_orderid ti_sku ti_name ti_category ti_price ti_quantity
    pp_xoffset_min pp_xoffset_max pp_yoffset_min pp_yoffset_max useragent br_name br_family br_version
    br_type br_renderengine br_lang br_features_pdf br_features_flash br_features_java
    br_features_director br_features_quicktime br_features_realplayer br_features_windowsmedia
    br_features_gears br_features_silverlight br_cookies br_colordepth br_viewwidth br_viewheight
    os_name os_family os_manufacturer os_timezone dvce_type dvce_ismobile dvce_screenwidth
    dvce_screenheight doc_charset doc_width doc_height tr_currency tr_total_base tr_tax_base
    tr_shipping_base ti_currency ti_price_base base_currency geo_timezone mkt_clickid mkt_network
    etl_tags dvce_sent_tstamp refr_domain_userid refr_dvce_tstamp derived_contexts domain_sessionid
    derived_tstamp event_vendor event_name event_format event_version event_fingerprint true_tstamp
""")
"""The fields of an enriched TSV line, in their order."""

_INTEGERS = _names("""
    txn_id domain_sessionidx page_urlport refr_urlport ti_quantity pp_xoffset_min pp_xoffset_max
    pp_yoffset_min pp_yoffset_max br_viewwidth br_viewheight dvce_screenwidth dvce_screenheight doc_width
    doc_height
""")
_DOUBLES = _names("""
    geo_latitude geo_longitude se_value tr_total tr_tax tr_shipping ti_price tr_total_base tr_tax_base
    tr_shipping_base ti_price_base
""")


def _type(name: str) -> str:
    if name.endswith("_tstamp"):
        return TIMESTAMP
    if name.startswith("br_features_") or name in ("br_cookies", "dvce_ismobile"):
        return BOOL
    return BIGINT if name in _INTEGERS else DOUBLE if name in _DOUBLES else TEXT


TYPES: Schema = {name: _type(name) for name in ENRICHED_FIELDS}

NOT_NULL = _names("""
    event_id event_name domain_userid domain_sessionid collector_tstamp derived_tstamp dvce_created_tstamp
    dvce_sent_tstamp
""")
NOT_NULL_IN_PAGE_VIEWS = ("page_url", "network_userid", "domain_sessionidx")
REQUIRED = (
    *NOT_NULL,
    *NOT_NULL_IN_PAGE_VIEWS,
    *_names("useragent doc_width doc_height br_viewwidth br_viewheight pp_xoffset_max pp_yoffset_max"),
)
COPIED = _names("""
    app_id user_id page_title page_urlscheme page_urlhost page_urlpath page_urlquery page_urlfragment
    mkt_medium mkt_source mkt_term mkt_content mkt_campaign mkt_clickid mkt_network page_referrer
    refr_urlscheme refr_urlhost refr_urlpath refr_urlquery refr_urlfragment refr_medium refr_source refr_term
    geo_country geo_region geo_region_name geo_city geo_zipcode geo_latitude geo_longitude geo_timezone
    user_ipaddress br_lang br_colordepth br_renderengine os_timezone
""")

WEB_PAGE = "com.snowplowanalytics.snowplow/web_page"
ENRICHMENTS = {
    "iab": "com.iab.snowplow/spiders_and_robots",
    "ua_parser": "com.snowplowanalytics.snowplow/ua_parser_context",
    "yauaa": "nl.basjes/yauaa_context",
}

PLACE: Schema = {"source_file": TEXT, "source_row": BIGINT, "row_key": BIGINT}
"""Where an event was read, and a hash of its content."""
EXTRACTED: Schema = dict.fromkeys(
    ["page_view_id", "event_data", *(f"{e}_contexts" for e in ENRICHMENTS)], TEXT
)
MODELLED: Schema = {name: TYPES[name] for name in (*REQUIRED, *COPIED)} | EXTRACTED | PLACE
"""What the standard modules read."""


def context_column(entity: str) -> str:
    """The name that a warehouse gives to a context, up to its major version."""
    return f"contexts_{entity.replace('.', '_').replace('/', '_')}_1"
