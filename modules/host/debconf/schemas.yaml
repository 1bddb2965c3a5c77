debconf:
  description: >-
    The answer to a question that a Debian package asks when it is installed. It comes before that package. It does not
    reconfigure one that is installed already.
  type: object
  additionalProperties: false
  required: [package, question]
  properties:
    package: {type: string, minLength: 1, x-identity: true, description: The package that asks.}
    question: {type: string, minLength: 1, x-identity: true, description: "Its name, such as `postfix/mailname`."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` has the package give up the question, which goes unless another package shares it."}
    type: {type: string, enum: [string, boolean, select, multiselect, password, note, text, title], description: "The type of the question. A `password` is never shown, and is kept where only root can read it."}
    value:
      type: [array, string]
      items: {type: string}
      x-private: true
      description: "The answer, on one line. That of a `multiselect` may be a list."
    seen: {type: boolean, default: true, description: "`false` has an interactive install ask all the same, with this answer as the default."}
    once: {type: boolean, description: "`true` answers only until the package is installed, for an answer that its scripts wipe or rewrite. That is the default for a `password`."}
  x-example: |
    mail-name:
      debconf: {package: postfix, question: postfix/mailname, type: string, value: mail.example.com}
