-- Reading the values of an export. Each gives null for a value that it cannot read.
CREATE MACRO as_double(value) AS if(isfinite(TRY_CAST(value AS DOUBLE)), TRY_CAST(value AS DOUBLE), NULL);
-- A plain cast would round 1.5, and read 0x1A.
CREATE MACRO as_bigint(value) AS
    if(TRY_CAST(value AS DOUBLE) % 1 = 0, TRY_CAST(TRY_CAST(value AS DOUBLE) AS BIGINT), NULL);

-- A 64-bit stand-in for an id. Two ids that share one only cause more to be built again.
CREATE MACRO key_of(id) AS (md5_number_lower(id) >> 1)::BIGINT;

-- A warehouse column holds a list of contexts, or now and then a single one.
CREATE MACRO first_context(document) AS json_extract(document, if(document ^@ '[', '$[0]', '$'));

-- An enriched event holds all its contexts in one document, each with its schema.
CREATE MACRO contexts_named(document, entity) AS list_filter(
    json_extract(document, '$.data[*]'), lambda c: (c ->> 'schema') ^@ ('iglu:' || entity || '/jsonschema/1-')
);
CREATE MACRO schema_version(context) AS
    TRY_CAST(string_split(split_part(context ->> 'schema', '/', -1), '-') AS INTEGER[]);
CREATE MACRO first_of_each_version(contexts) AS list_transform(
    list_reverse_sort(list_distinct(list_transform(contexts, lambda c: schema_version(c)))),
    lambda version: list_filter(contexts, lambda c: schema_version(c) = version)[1] -> 'data'
);
