authorized_key:
  description: >-
    Keys in a user's ~/.ssh/authorized_keys. A key is known by its material, so a comment that differs changes nothing.
    Other lines stay as they are.
  type: object
  additionalProperties: false
  required: [user, key]
  properties:
    user: {type: string, minLength: 1, x-identity: true, description: Who the keys log in as.}
    key: {type: [array, string], items: {type: string}, x-identity: true, description: "A public key or several, with or without options in front. Each text is read as an authorized_keys file, so it may hold several lines and comments."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether the keys should be there.}
    options:
      type: [array, string]
      items: {type: string}
      x-private: true
      description: "Each as `NAME` or `NAME=VALUE`, for all the keys. A value is quoted as needed, and `[]` removes all options."
    exclusive: {type: boolean, default: false, description: Removes the user's keys that no resource declares.}
  x-example: |
    backup-key:
      authorized_key:
        user: root
        key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f backup
        options: [restrict, from=192.0.2.7, command=/usr/local/bin/backup]
