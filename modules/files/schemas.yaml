file:
  description: >-
    A regular file. It is replaced atomically and durably, and keeps the mode, owner, ACL and extended attributes that
    are not declared. A link at `path` is followed and stays. A bind-mounted file is written in place, with a copy kept
    in the state directory until that write is durable. Other hard links to a replaced file keep the old content.
  type: object
  additionalProperties: false
  required: [path]
  x-exclusive: [[content, source, template]]
  properties:
    path: &path {type: string, format: path, x-identity: true, description: Where it is.}
    state: &state {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    content: {type: string, x-private: true, description: "The text. With no content declared, a missing file is created empty."}
    source: &source {type: string, format: source, x-private: true, description: "A file to copy, or an http or https URL."}
    sha256: &sha256 {type: string, pattern: "^[0-9a-fA-F]{64}$", description: The checksum of `source`. A URL needs one.}
    template: {type: string, format: template, description: A template file to render.}
    vars: {type: object, description: More variables for the template.}
    mode:
      type: string
      format: mode
      description: >-
        Octal permissions. A new file is 0644, or 0600 if it holds something private. A copy is executable if its source is, and
        is not left readable by everyone unless its source is.
    owner: &owner {type: string, minLength: 1, description: A user's name or number.}
    group: &group {type: string, minLength: 1, description: A group's name or number.}
    parents: &parents {type: boolean, default: false, description: "Makes missing folders above it, with mode 0755."}
    validate: &validate
      type: array
      format: shell
      minItems: 1
      items: {type: string}
      description: A command that judges the new content during an apply; `"{}"` stands for the file. If it fails, the old file stays.
  x-example: |
    motd:
      file:
        path: /etc/motd
        content: |
          Welcome to ${{ facts.hostname }}.
        mode: 0644

directory:
  description: >-
    A folder, and the missing folders above it. Neither `purge` nor a recursive removal follows a link or crosses a
    mount point.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    path: *path
    state: *state
    mode: {type: string, format: mode, description: Octal permissions of the folder itself. A new one is 0755.}
    owner: {type: string, minLength: 1, description: "A user's name or number, for the folder and all that `source` puts in it."}
    group: {type: string, minLength: 1, description: "A group's name or number, likewise."}
    source: {type: string, format: path, description: "A folder whose files, folders and links are copied in."}
    purge:
      type: boolean
      default: false
      description: >-
        Removes what neither `source` nor another resource declares. What is inside a folder that another resource
        declares is left to that resource.
    recursive: {type: boolean, default: false, description: "Lets `state: absent` remove a folder that is not empty."}
  x-example: |
    app-dir:
      directory: {path: /etc/app/conf.d, mode: 0750, purge: true}

symlink:
  description: A symbolic link. It is repointed atomically.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    path: *path
    state: *state
    target: {type: string, minLength: 1, description: "What it points to, kept as typed. It need not exist."}
    force: {type: boolean, default: false, description: Replaces a file or an empty folder that is in the way.}
    parents: *parents
  x-example: |
    site-enabled:
      symlink: {path: /etc/nginx/sites-enabled/shop, target: ../sites-available/shop}

line:
  description: >-
    One line of a text file. All other bytes stay, and a new line gets the line ending that the file uses. Each
    edit reads the whole file, so for thousands of lines use one `block`.
  type: object
  additionalProperties: false
  required: [path]
  x-exclusive: [[after, before]]
  properties:
    path: {type: string, format: path, x-identity: true, description: "The file, of up to 64 MiB."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether the line should be there.}
    line: {type: string, x-private: true, description: The whole line.}
    match: {type: string, format: regex, minLength: 1, description: An RE2 pattern for the line to replace or remove.}
    multiple:
      type: string
      enum: [first, last, all]
      description: What to do if several lines match; without it that fails. Only `all` can remove them.
    <<: &edit
      after: {type: string, format: regex, minLength: 1, description: "What is missing goes after the last line that matches this, or else at the end."}
      before: {type: string, format: regex, minLength: 1, description: "What is missing goes before the first line that matches this, or else at the end."}
      create: {type: boolean, default: false, description: Creates the file if it is missing.}
      mode: {type: string, format: mode, description: Octal permissions of the file.}
      owner: *owner
      group: *group
      validate: *validate
  x-example: |
    no-root-login:
      line:
        path: /etc/ssh/sshd_config
        line: PermitRootLogin no
        match: ^#?PermitRootLogin\s
        validate: [sshd, -t, -f, "{}"]

block:
  description: A marked region of a text file. A marker without its partner fails, and nothing is written.
  type: object
  additionalProperties: false
  required: [path]
  x-exclusive: [[after, before]]
  properties:
    path: {type: string, format: path, x-identity: true, description: "The file, of up to 64 MiB."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether the region should be there.}
    content: {type: string, x-private: true, description: The lines between the markers.}
    marker:
      type: string
      minLength: 1
      x-identity: true
      description: >-
        The region's name, in `# BEGIN trueup NAME` and `# END trueup NAME`; by default the resource's id. A marker that
        holds `{mark}` is the whole line, with BEGIN or END in that place, as in `// {mark} managed`.
    <<: *edit
  x-example: |
    cluster-hosts:
      block:
        path: /etc/hosts
        content: |
          192.0.2.10 db
          192.0.2.11 cache

archive:
  description: >-
    The contents of a tar (plain, gzip, bzip2, xz, zstd) or zip archive, unpacked in a folder. Every run compares each
    entry with the disk, and files that the archive lacks stay. An archive with an entry that would land outside the
    folder is refused whole. A link that stands where the archive has a folder is followed and stays, if it leads to a
    folder inside `path`. Entries keep their modes, less setuid, setgid and write permission for group and others.
  type: object
  additionalProperties: false
  required: [source, path]
  properties:
    source: {type: string, format: source, x-private: true, description: "The archive: a file, or an http or https URL. A plan downloads it to the cache."}
    sha256: *sha256
    path: {type: string, format: path, x-identity: true, description: "The folder, which is made if it is missing."}
    state:
      type: string
      enum: [present, absent]
      default: present
      x-identity: true
      description: "`absent` removes the archive's entries, and the folders that this leaves empty."
    strip: {type: integer, minimum: 0, default: 0, description: How many leading folders to drop from each name.}
    owner: {type: string, minLength: 1, description: "A user's name or number, for all that is unpacked."}
    group: {type: string, minLength: 1, description: "A group's name or number, likewise."}
  x-example: |
    tool:
      archive:
        source: https://example.com/tool-1.4.tar.gz
        sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
        path: /opt/tool
        strip: 1
