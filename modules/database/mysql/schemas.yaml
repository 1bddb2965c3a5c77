mysql.user:
  description: >-
    A MariaDB account, with its privileges. Its password is compared with the stored hash, and only a hash is ever
    sent. A new account with neither a password nor `unix_socket` cannot log in.
  type: object
  additionalProperties: false
  required: [name]
  x-connection: mysql
  x-exclusive: [[password, password_hash]]
  properties:
    name: {type: string, x-identity: true, description: "The user's name. The empty one, of anonymous accounts, can only be absent."}
    host: {type: string, pattern: '^[^@]+$', default: localhost, x-identity: true, description: "Where it logs in from, such as `192.0.2.%`, or `%` for anywhere."}
    all_hosts: {type: boolean, default: false, x-identity: true, description: "Means each account of this name that exists, and that no other resource declares."}
    connection: &connection {type: string, format: connection, x-identity: true, description: The server; by default the one on this host.}
    state: &state {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    password: {type: string, minLength: 1, x-private: true, description: The password. No report shows it. The account's other ways to log in stay.}
    password_hash: {type: string, minLength: 1, x-private: true, description: The password as one of the two plugins stores it.}
    update_password: {type: string, enum: [changed, on_create], default: changed, description: When the password is set.}
    plugin: {type: string, enum: [mysql_native_password, ed25519], description: "What checks the password; by default the one that the account has, or else the first."}
    unix_socket: {type: boolean, description: Whether the system user of the same name may log in over the socket with no password.}
    locked: {type: boolean, description: Whether every login is refused.}
    require_tls: {type: boolean, description: Whether a login needs TLS.}
    max_connections: {type: integer, minimum: 0, maximum: 2147483647, description: "The most sessions at a time, or 0 for the server's limit."}
    grants:
      type: array
      description: >-
        Its privileges. Each entry has `privileges`, and says where with a `database` and perhaps a `table`, a `pattern`
        of databases, or `global: true`. Other privileges stay.
      items:
        type: object
        additionalProperties: false
        required: [privileges]
        x-exclusive: [[global, database, pattern]]
        dependentRequired: {table: [database]}
        properties:
          privileges: {type: [array, string], minItems: 1, items: {type: string}, description: "Such as `SELECT`, `ALL` or `GRANT OPTION`."}
          database: {type: string, minLength: 1, description: A database. `_` and `%` mean themselves.}
          table: {type: string, minLength: 1, description: A table or view of that database.}
          pattern: {type: string, minLength: 1, description: "The databases that match, where `%` is any text and `_` any character."}
          global: {type: boolean, description: The whole server.}
    exclusive_grants: {type: boolean, default: false, description: "Revokes what `grants` does not list, on the server, on databases and on tables."}
  x-example: |
    backup-account:
      mysql.user:
        name: backup
        unix_socket: true
        grants:
          - {global: true, privileges: [SELECT, RELOAD, LOCK TABLES, SHOW VIEW]}

mysql.database:
  description: "A MariaDB database. Only `state: absent` drops it."
  type: object
  additionalProperties: false
  required: [name]
  x-connection: mysql
  properties:
    name: {type: string, minLength: 1, x-identity: true, description: "Its name, of up to 64 characters."}
    connection: *connection
    state: *state
    encoding: {type: string, minLength: 1, description: "The character set of its new tables, such as `utf8mb4`. Changing it converts no table."}
    collation: {type: string, minLength: 1, description: "How its new tables sort text, such as `utf8mb4_unicode_ci`."}
  x-example: |
    forum:
      mysql.database: {name: forum, encoding: utf8mb4, collation: utf8mb4_unicode_ci}

mysql:
  description: A MariaDB server, and who to be there.
  type: object
  additionalProperties: false
  x-exclusive: [[host, socket]]
  dependentRequired: {cert: [key, host], key: [cert], ca: [host], tls: [host], port: [host]}
  properties:
    host: {type: string, pattern: '^[^/\s]+$', description: The server's name or address. Without one a socket on this host is used.}
    port: {type: integer, minimum: 1, maximum: 65535, default: 3306, description: Its port.}
    socket: {type: string, format: path, x-stays: true, description: "The socket; by default `/run/mysqld/mysqld.sock`, or else `/var/lib/mysql/mysql.sock`."}
    user: {type: string, minLength: 1, default: root, description: The account's name.}
    password: {type: string, minLength: 1, x-private: true, description: Its password.}
    tls: {type: string, enum: [verify, unverified, none], description: "By default `verify`, except on loopback with no `ca` or `cert`."}
    ca: {type: string, format: path, description: A PEM file of the authorities to trust in place of the system's.}
    cert: {type: string, format: path, description: A PEM client certificate.}
    key: {type: string, format: path, x-private: true, description: Its key.}
  x-example: |
    connections:
      legacy:
        mysql: {host: db.example, user: admin, ca: db-ca.pem, cert: admin.pem, key: admin.key}
mysql.sql:
  description: >-
    SQL of your own for MariaDB: a statement with a guard or a `watch`, or a file that is loaded once.
    With neither a guard nor a `watch`, a `source` is loaded only while the database has no tables.
  type: object
  additionalProperties: false
  x-connection: mysql
  x-exclusive: [[sql, source], [unless, only_if]]
  properties:
    connection: *connection
    database: {type: string, minLength: 1, x-identity: true, description: The database that it runs in. A `source` needs one.}
    sql: {type: string, minLength: 1, description: "A statement, or without `parameters` several."}
    parameters: {type: array, items: {type: string}, description: "The values for each `?` in `sql`. They are sent apart from it, and never read as SQL."}
    source: {type: string, format: source, description: "A file of SQL, such as a dump. It may be compressed with gzip, bzip2, xz or zstd."}
    unless: {type: string, minLength: 1, description: "A query. If it gives a row, nothing is run. A plan runs it too, and it may only read."}
    only_if: {type: string, minLength: 1, description: "A query like `unless`. If it gives no row, nothing is run."}
    guard_parameters: {type: array, items: {type: string}, description: The values for the guard's placeholders.}
  x-example: |
    tracker:
      mysql.database: {name: tracker}
    schema:
      mysql.sql: {database: tracker, source: schema.sql}
    title:
      mysql.sql:
        database: tracker
        sql: INSERT INTO settings VALUES ('title', ?)
        parameters: ["Tom's tracker"]
        unless: SELECT 1 FROM settings WHERE name = 'title'
      requires: [schema]
