CREATE MACRO idle_time() AS to_minutes(getvariable('session_idle_minutes'));
CREATE MACRO user_key(site, person) AS (hash(site || '|' || person) >> 1)::BIGINT;
CREATE MACRO user_view_key(site, person, shown) AS (hash(site || '|' || person || '|' || shown) >> 1)::BIGINT;
