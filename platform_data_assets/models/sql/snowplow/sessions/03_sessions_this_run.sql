-- Everything that is not a total or a last page comes from the first page view, nulls included.
SELECT
    app_id, domain_sessionid, domain_sessionidx, totals.start_tstamp, totals.end_tstamp,
    user_id, domain_userid, network_userid, totals.page_views, totals.engaged_time_in_s,
    whole_seconds_between(totals.start_tstamp, totals.end_tstamp) AS absolute_time_in_s,
    page_title AS first_page_title, page_url AS first_page_url, page_urlscheme AS first_page_urlscheme,
    page_urlhost AS first_page_urlhost, page_urlpath AS first_page_urlpath,
    page_urlquery AS first_page_urlquery, page_urlfragment AS first_page_urlfragment,
    sessions_lasts.* EXCLUDE (domain_sessionid),
    page_referrer AS referrer,
    refr_urlscheme, refr_urlhost, refr_urlpath, refr_urlquery, refr_urlfragment, refr_medium,
    refr_source, refr_term,
    mkt_medium, mkt_source, mkt_term, mkt_content, mkt_campaign, mkt_clickid, mkt_network,
    geo_country, geo_region, geo_region_name, geo_city, geo_zipcode, geo_latitude, geo_longitude,
    geo_timezone,
    user_ipaddress, useragent, br_renderengine, br_lang, os_timezone,
    category, primary_impact, reason, spider_or_robot, useragent_family, useragent_major,
    useragent_minor, useragent_patch, useragent_version, os_family, os_major, os_minor, os_patch,
    os_patch_minor, os_version, device_family, device_class, agent_class, agent_name,
    agent_name_version, agent_name_version_major, agent_version, agent_version_major, device_brand,
    device_name, device_version, layout_engine_class, layout_engine_name, layout_engine_name_version,
    layout_engine_name_version_major, layout_engine_version, layout_engine_version_major,
    operating_system_class, operating_system_name, operating_system_name_version,
    operating_system_version
FROM page_views_staged
JOIN sessions_aggregates AS totals USING (domain_sessionid)
JOIN sessions_lasts USING (domain_sessionid)
WHERE page_view_in_session_index = 1
