-- The page view with the highest index, which need not be the one that ended last.
SELECT
    domain_sessionid,
    page_title AS last_page_title, page_url AS last_page_url, page_urlscheme AS last_page_urlscheme,
    page_urlhost AS last_page_urlhost, page_urlpath AS last_page_urlpath,
    page_urlquery AS last_page_urlquery, page_urlfragment AS last_page_urlfragment
FROM page_views_staged
WHERE page_view_in_session_index = page_views_in_session
