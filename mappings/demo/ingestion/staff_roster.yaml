# The demo's made-up roster. The file has a byte-order mark, semicolons and headers like "Employee ID",
# none of which needs a key here.
job:
  type: ingestion
  description: Who works in which department and cost centre, and who has left.
  tags: [people]
  failure_threshold: 50

source:
  endpoint: store
  properties:
    source_file_pattern: inbox/staff_roster*.csv

schema:
  columns:
    employee_id: {data_type: INT, primary_key: true}
    email: {nullable: false, transform_sql: lower(@), pattern: '[^@ ]+@[^@ ]+'}
    department: {nullable: false}
    cost_centre: {data_type: CHAR(4)}
    start_date: {data_type: DATE, date_format: dd/MM/yyyy}
    status: {allowed_values: [active, left]}

target:
  endpoint: store
  properties:
    operation: overwrite
