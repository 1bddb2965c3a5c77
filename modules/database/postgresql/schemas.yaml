postgresql.role:
  description: >-
    A PostgreSQL role: a user, or a group of them. Its password is compared with the stored hash, and only a hash is
    ever sent.
  type: object
  additionalProperties: false
  required: [name]
  x-connection: postgresql
  x-exclusive: [[password, password_hash]]
  properties:
    name: &name {type: string, minLength: 1, x-identity: true, description: "Its name, of up to 63 bytes. Case matters."}
    connection: &connection {type: string, format: connection, x-identity: true, description: The server; by default the one on this host.}
    state: &state {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    password: {type: string, minLength: 1, x-private: true, description: The password. No report shows it.}
    password_hash: {type: string, minLength: 1, x-private: true, description: "The password as `pg_authid` holds it, in SCRAM-SHA-256 or md5."}
    update_password:
      type: string
      enum: [changed, on_create, always]
      default: changed
      description: When the password is set. `always` is `changed`, but also sets it on each run where the connection may not read the hash.
    login: {type: boolean, description: Whether it may log in. A new role may.}
    superuser: {type: boolean, description: Whether it passes every check.}
    create_database: {type: boolean, description: Whether it may create databases.}
    create_role: {type: boolean, description: Whether it may create roles.}
    inherit: {type: boolean, description: Whether it has the privileges of the roles that it is a member of. A new role has.}
    replication: {type: boolean, description: Whether it may replicate the server.}
    bypass_rls: {type: boolean, description: Whether it passes row-level security.}
    connection_limit: &limit {type: integer, minimum: -1, maximum: 2147483647, description: "The most sessions at a time, or -1 for any number."}
    expires: {type: string, minLength: 1, description: "When the password stops working: a date in UTC, an RFC 3339 time, or `never`."}
    member_of: {type: [array, string], minLength: 1, items: {type: string, minLength: 1}, description: Roles that it is a member of. Other memberships stay.}
    exclusive_memberships: {type: boolean, default: false, description: Ends the memberships that `member_of` does not list.}
    reassign_to: {type: string, minLength: 1, description: "With `state: absent`, the role that takes over what it owns. Without it, a role that owns anything is not dropped."}
  x-example: |
    monitor:
      postgresql.role: {name: monitor, member_of: [pg_monitor], connection_limit: 5}

postgresql.database:
  description: >-
    A PostgreSQL database. Its encoding and locale are fixed when it is made: if they differ later, the plan fails.
    Only `state: absent` drops it.
  type: object
  additionalProperties: false
  required: [name]
  x-connection: postgresql
  properties:
    name: *name
    connection: *connection
    state: *state
    owner: &owner {type: string, minLength: 1, description: The role that owns it. Changing it leaves the owners of what is inside.}
    encoding: {type: string, minLength: 1, description: "Its encoding, such as `UTF8`."}
    locale: {type: string, minLength: 1, description: "Both `lc_collate` and `lc_ctype`, such as `C.UTF-8`."}
    lc_collate: {type: string, minLength: 1, description: The locale by which text is sorted.}
    lc_ctype: {type: string, minLength: 1, description: The locale that says what a letter is.}
    template: {type: string, minLength: 1, description: "The database that a new one is a copy of. By default `template1`, or `template0` for another encoding or locale."}
    connection_limit: *limit
    force: {type: boolean, default: false, description: "Lets `state: absent` end the sessions that use it."}
  x-example: |
    wiki:
      postgresql.database: {name: wiki, encoding: UTF8, locale: C.UTF-8}

postgresql.schema:
  description: A schema in a PostgreSQL database. It is dropped only if it is empty.
  type: object
  additionalProperties: false
  required: [name, database]
  x-connection: postgresql
  properties:
    name: *name
    database: &database {type: string, minLength: 1, x-identity: true, description: The database.}
    connection: *connection
    state: *state
    owner: *owner
  x-example: |
    archive:
      postgresql.schema: {name: archive, database: wiki}

postgresql.extension:
  description: >-
    An extension in a PostgreSQL database. Those that it requires are installed with it. It is dropped only if nothing
    else depends on it.
  type: object
  additionalProperties: false
  required: [name, database]
  x-connection: postgresql
  properties:
    name: *name
    database: *database
    connection: *connection
    state: *state
    schema: {type: string, minLength: 1, description: "The schema of its objects. A new one goes into `public`, unless its files name another."}
    version: {type: string, minLength: 1, description: "Its version, or `latest` to follow the server's files. Without it an installed version stays."}
  x-example: |
    trigrams:
      postgresql.extension: {name: pg_trgm, database: wiki}

postgresql.grant:
  description: >-
    Privileges of a PostgreSQL role on a database, a schema, or what is in a schema. The role's other privileges stay.
  type: object
  additionalProperties: false
  required: [role, database]
  x-connection: postgresql
  x-exclusive: [[objects, created_by]]
  properties:
    role: {type: string, minLength: 1, x-identity: true, description: "The role, or `PUBLIC` for everyone."}
    database: *database
    connection: *connection
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` revokes the privileges, or with none listed all that no other grant declares."}
    privileges:
      type: [array, string]
      minItems: 1
      items: {type: string}
      x-identity: true
      description: Such as `CONNECT`, `USAGE` or `SELECT`, or `ALL`.
    type:
      type: string
      enum: [database, schema, table, sequence, function]
      default: database
      x-identity: true
      description: What the privileges are on. Views count as tables, and procedures as functions.
    schema: {type: string, minLength: 1, default: public, x-identity: true, description: "The schema itself, or the one that holds the objects."}
    objects:
      type: [array, string]
      minItems: 1
      minLength: 1
      items: {type: string, minLength: 1}
      x-identity: true
      description: The tables, sequences or functions; by default all that the schema has. One overload of a function is written as `add(integer, text)`.
    created_by: {type: string, minLength: 1, x-identity: true, description: "Makes these default privileges, for the objects that this role creates in the schema from now on."}
    grant_option: {type: boolean, description: Whether the role may grant them to others.}
  x-example: |
    monitor-reads:
      postgresql.grant: {role: monitor, database: wiki, type: table, privileges: [SELECT]}

postgresql:
  description: A PostgreSQL server, and who to be there.
  type: object
  additionalProperties: false
  x-exclusive: [[host, socket]]
  dependentRequired: {cert: [key, host], key: [cert], ca: [host], tls: [host]}
  properties:
    host: {type: string, pattern: '^[^/\s]+$', description: The server's name or address. Without one a socket on this host is used.}
    port: {type: integer, minimum: 1, maximum: 65535, default: 5432, description: "Its port, which is also part of a socket's name."}
    socket: {type: string, format: path, x-stays: true, default: /run/postgresql, description: "The socket, or its folder."}
    user: {type: string, minLength: 1, default: postgres, description: "The role. Over a socket, root connects as the system user of that name, if there is one."}
    password: {type: string, minLength: 1, x-private: true, description: Its password.}
    database: {type: string, minLength: 1, default: postgres, description: The database to log in to for work on roles and databases.}
    tls: {type: string, enum: [verify, unverified, none], description: "By default `verify`, except on loopback with no `ca` or `cert`."}
    ca: {type: string, format: path, description: A PEM file of the authorities to trust in place of the system's.}
    cert: {type: string, format: path, description: A PEM client certificate.}
    key: {type: string, format: path, x-private: true, description: Its key.}
  x-example: |
    connections:
      reporting:
        postgresql: {host: db.example, user: admin, ca: db-ca.pem, cert: admin.pem, key: admin.key}
postgresql.sql:
  description: >-
    SQL of your own for PostgreSQL: a statement with a guard or a `watch`, or a file that is loaded once.
    With neither a guard nor a `watch`, a `source` is loaded only while the database has no tables.
  type: object
  additionalProperties: false
  x-connection: postgresql
  x-exclusive: [[sql, source], [unless, only_if]]
  properties:
    connection: *connection
    database: {type: string, minLength: 1, x-identity: true, description: The database that it runs in. A `source` needs one.}
    role: {type: string, minLength: 1, x-identity: true, description: "The role that it runs as, and so the owner of what it makes; by default the connection's."}
    sql: {type: string, minLength: 1, description: "A statement, or without `parameters` several."}
    parameters: {type: array, items: {type: string}, description: "The values for `$1`, `$2` and so on in `sql`. They are sent apart from it, and never read as SQL."}
    source: {type: string, format: source, description: "A file of SQL, such as a dump. It may be compressed with gzip, bzip2, xz or zstd."}
    unless: {type: string, minLength: 1, description: "A query. If it gives a row, nothing is run. A plan runs it too, and it may only read."}
    only_if: {type: string, minLength: 1, description: "A query like `unless`. If it gives no row, nothing is run."}
    guard_parameters: {type: array, items: {type: string}, description: The values for the guard's placeholders.}
  x-example: |
    tracker:
      postgresql.database: {name: tracker}
    schema:
      postgresql.sql: {database: tracker, source: schema.sql}
    title:
      postgresql.sql:
        database: tracker
        sql: INSERT INTO settings VALUES ('title', $1)
        parameters: ["Tom's tracker"]
        unless: SELECT 1 FROM settings WHERE name = 'title'
      requires: [schema]
