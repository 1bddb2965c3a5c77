diversion:
  description: >-
    A path whose file dpkg keeps under another name, as dpkg-divert arranges, so that upgrades leave the path to you.
    The file that is there is moved aside, and moved back when the diversion is removed.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    path: {type: string, format: path, x-identity: true, description: "The file, spelled as its package lists it."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether the path should be diverted.}
    to: {type: string, format: path, x-stays: true, description: "Where the package's file goes. A new diversion gets `path` with `.distrib` added."}
    package: {type: string, minLength: 1, description: "The one package whose file is not diverted, or `LOCAL` for none. A new diversion gets `LOCAL`."}
    rename: {type: boolean, default: true, description: "`false` changes only dpkg's record, and moves no file."}
    force: {type: boolean, default: false, description: "Lets a removal delete what is at `path`, to make way for the package's file."}
  x-example: |
    stock-issue:
      diversion: {path: /etc/issue.net}
