-- Within a session, page_views_in_session has one value, and no index or page view repeats.
SELECT session, 'its page views disagree'
FROM checked_page_views
GROUP BY session
HAVING min(page_views_in_session) <> max(page_views_in_session)
    OR count(DISTINCT page_view_in_session_index) <> count(*)
    OR count(DISTINCT page_view_id) <> count(*)
