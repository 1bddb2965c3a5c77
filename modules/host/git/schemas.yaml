git:
  description: >-
    A checkout of a repository. A plan asks the remote what `ref` names, and fetches nothing. Local changes and commits
    are never discarded without `force`. git, 2.31 or later, runs as the checkout's owner. Submodules are left alone.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    repo: {type: string, minLength: 1, x-private: true, description: A URL or a path. Credentials in an http or https URL are not stored in the checkout.}
    path: {type: string, format: path, x-identity: true, description: "The folder, which is made if it is missing."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    ref: {type: string, minLength: 1, description: "A branch, a tag or a commit; by default the remote's default branch. A whole commit id needs no request once it is there."}
    user: {type: string, minLength: 1, description: Who owns the checkout.}
    force: {type: boolean, default: false, description: "Discards local commits and changes to tracked files, and with `state: absent` all else. Otherwise untracked files stay, unless they are in the way."}
  x-outputs:
    commit: The id of the commit that is checked out.
  x-example: |
    site:
      git: {repo: "https://example.com/site.git", path: /srv/site, ref: v1.4}
