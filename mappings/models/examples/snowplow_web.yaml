# A model of Snowplow events, with one custom module. To have it run with the rest, copy this file and
# channel_engagement.sql into the folder above, and point `path` at your events.
model_name: web
description: Page views, sessions and users of the web site.
tags: [web]

source:
  type: snowplow
  path: snowplow/*.csv

# The shipped Tableau model writes to `derived`.
output_schema: web

# These two must match the tracker's enableActivityTracking.
minimumVisitLength: 5
heartbeat: 10

custom_modules:
  - name: channel_engagement
    description: The marketing channel, link clicks and engagement score of each page view.
    sql: channel_engagement.sql
    reads: [events_staged, page_views_staged]
    key: page_view_id
    time_column: start_tstamp

custom_staged_dependencies: [channel_engagement]
