-- Bots go before page views are numbered. With the filter on, so does an event with no user agent.
SELECT events_staged.*
FROM events_staged SEMI JOIN pv_deduplicated USING (event_id)
WHERE NOT getvariable('ua_bot_filter')
    OR NOT regexp_matches(
        useragent,
        'bot|crawl|slurp|spider|archiv|spinn|sniff|seo|audit|survey|pingdom|worm|capture|browsershots|'
        || 'screenshots|analyz|index|thumb|check|facebook|PingdomBot|PhantomJS|YandexBot|BingPreview|'
        || '360Spider|360User-agent|semalt'
    )
