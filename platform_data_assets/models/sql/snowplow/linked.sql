-- Events that bear on one another: the same session, a duplicate in another, or a ping for the same page view.
SELECT *
FROM candidates
WHERE session_key IN (SELECT session_key FROM base_scope)
    OR event_key IN (SELECT event_key FROM base_scope)
    OR page_view_key IN (SELECT page_view_key FROM base_scope WHERE page_view_key IS NOT NULL)
