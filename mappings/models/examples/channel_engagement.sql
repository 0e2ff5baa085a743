-- One row for each staged page view: where the visitor came from, what they clicked, and how engaged they were.
WITH clicks AS (
    SELECT page_view_id, event_id, derived_tstamp,
        coalesce(event_data ->> 'targetUrl', event_data ->> 'target_url') AS target_url
    FROM events_staged
    WHERE event_name = 'link_click'
),
links AS (
    SELECT
        page_view_id,
        count(DISTINCT event_id) AS link_clicks,
        first(target_url ORDER BY derived_tstamp, event_id) AS first_link_clicked,
        last(target_url ORDER BY derived_tstamp, event_id) AS last_link_clicked
    FROM clicks
    GROUP BY page_view_id
),
pages AS (
    SELECT *, lower(mkt_medium) AS medium, lower(mkt_source) AS source FROM page_views_staged
)
SELECT
    page_view_id,
    start_tstamp,
    page_url,
    link_clicks,
    first_link_clicked,
    last_link_clicked,
    -- The first rule that holds wins.
    CASE
        WHEN (refr_medium = 'search' AND regexp_matches(concat_ws(' ', medium, source), 'cpc|ppc|sem'))
            OR regexp_matches(concat_ws(' ', medium, source), 'paidsearch|adwords|google_paid|googleads')
            OR (contains(source, 'google') AND contains(medium, 'ads'))
            OR refr_urlhost IN ('www.googleadservices.com', 'googleads.g.doubleclick.net')
            THEN 'paidsearch'
        WHEN regexp_matches(medium, 'cpv|cpa|cpp|content-text|advertising|ads') THEN 'advertising'
        WHEN regexp_matches(medium, 'display|cpm|banner') THEN 'display'
        WHEN refr_medium IS NULL AND NOT contains(page_url, 'utm_') THEN 'direct'
        WHEN refr_medium = 'search' AND (medium IS NULL OR medium = 'organic') THEN 'organicsearch'
        WHEN refr_medium = 'social'
            OR source IN ('yt', 'fb', 'li')
            OR regexp_matches(source, 'facebook|linkedin|insta|slideshare|social|tweet|twitter|youtube|lnkd')
            OR regexp_matches(source, 'pinterest|googleplus|plus\.google\.com|quora|reddit|t\.co|twitch|viadeo|xing')
            OR regexp_matches(medium, 'social|facebook|linkedin|twitter|instagram|tweet')
            THEN 'social'
        WHEN refr_medium = 'email' OR medium LIKE '_mail' THEN 'email'
        WHEN medium = 'affiliate' THEN 'affiliate'
        WHEN refr_medium = 'unknown' OR medium IN ('referral', 'referal') THEN 'referral'
        WHEN refr_medium = 'internal' THEN 'internal'
        ELSE 'others'
    END AS channel,
    engaged_time_in_s = 0 AS bounced_page_view,
    0.3 * vertical_percentage_scrolled / 100 + 0.7 * engaged_time_in_s::DOUBLE / 600 AS engagement_score
FROM pages
LEFT JOIN links USING (page_view_id)
