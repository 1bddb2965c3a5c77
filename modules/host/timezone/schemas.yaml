timezone:
  description: The time zone of this host, in the link /etc/localtime, and in /etc/timezone where there is one.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1, description: "A zone of /usr/share/zoneinfo, such as `Europe/Berlin` or `UTC`."}
  x-example: |
    zone:
      timezone: {name: Europe/Berlin}
