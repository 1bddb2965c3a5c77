hostname:
  description: The name of this host, now and in /etc/hostname.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1, description: "A short or a full name, of up to 64 letters, digits, `-` and `.`."}
    hosts: {type: boolean, default: true, x-identity: true, description: "Unless /etc/hosts lists the name, it goes on the line of 127.0.1.1 in place of the old one, so that sudo can resolve it. `false` leaves that file alone."}
  x-example: |
    name:
      hostname: {name: web1.example.com}
