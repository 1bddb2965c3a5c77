alternative:
  description: >-
    One of the programs or files that can stand behind a common name, as update-alternatives keeps them. It is
    registered if it is not yet. Fields that are left out stay as they are.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1, x-identity: true, description: "The name of the group, such as `editor`."}
    path: {type: string, minLength: 1, x-identity: true, description: "The absolute path of the choice. Only `auto` can do without it."}
    state:
      type: string
      enum: [selected, auto, present, absent]
      default: selected
      x-identity: true
      description: "`selected` has the name lead to `path`, whatever is installed later. `auto` has the highest priority win. `present` only registers it, and `absent` takes it out of the group."
    link: {type: string, minLength: 1, description: "The common name's own path, such as /usr/bin/editor. A new group needs it."}
    priority: {type: integer, minimum: -2147483648, maximum: 2147483647, description: "Its rank under `auto`. A new choice gets 50."}
    followers:
      type: array
      description: "All the secondary links that change with it, such as that of its manual page."
      items:
        type: object
        additionalProperties: false
        required: [name, link, path]
        properties:
          name: {type: string, minLength: 1, description: "The name of the link in /etc/alternatives."}
          link: {type: string, minLength: 1, description: "The common path."}
          path: {type: string, minLength: 1, description: "What it leads to for this choice."}
  x-example: |
    pager:
      alternative: {name: pager, path: /usr/bin/cat, priority: 10}
