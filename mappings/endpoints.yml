# The folders, databases and APIs that ingestion jobs name. The endpoint `store` is always there.
endpoints: {}
#  hr_files:
#    type: file
#    path: ../inbox                  # or s3://bucket/prefix, with region, endpoint_url and credentials
#  warehouse:
#    type: database
#    url: postgresql://loader@db.example.com/warehouse    # a SQLAlchemy URL, or env:WAREHOUSE_URL
#    password: env:WAREHOUSE_PASSWORD
#    database: staging               # what ${endpoint.warehouse} stands for
#  directory:
#    type: rest
#    url: https://directory.example.com/api
#    auth: {type: bearer, token: env:DIRECTORY_TOKEN}

# Values for ${name} that hold for every job. A job's own `parameters`, then --param, override them.
parameters: {}
