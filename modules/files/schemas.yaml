file:
  description: >-
    A regular file. It is replaced atomically and durably, and keeps the mode, owner, ACL and extended attributes that
    are not declared. A link at `path` is followed and stays. A bind-mounted file is written in place, with a copy kept
    in the state directory until that write is durable. Other hard links to a replaced file keep the old content.
  type: object
  additionalProperties: false
  required: [path]
  x-exclusive: [[content, source, template, fragments]]
  properties:
    path: &path {type: string, format: path, x-identity: true, description: Where it is.}
    state: &state {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    content: {type: string, x-private: true, description: "The text. With no content declared, a missing file is created empty."}
    source: &source {type: string, format: source, x-private: true, description: "A file to copy, or an http or https URL."}
    sha256: &sha256 {type: string, pattern: "^[0-9a-fA-F]{64}$", description: The checksum of `source`. A URL needs one.}
    template: {type: string, format: template, description: A template file to render.}
    vars: {type: object, description: More variables for the template.}
    fragments: {type: string, format: path, description: "A folder whose files, joined in the order of their names, are the content. Hidden files are left out."}
    match: {type: string, format: regex, description: An RE2 pattern that the name of a fragment must hold.}
    separator: {type: string, description: A line to put between two fragments.}
    mode:
      type: string
      format: chmod
      description: >-
        Permissions, in octal or as chmod takes them: `0640`, `u=rw,go=`, `go-w`. A new file is 0644, or 0600 if it holds something
        private. A copy is executable if its source is, and is not left readable by everyone unless its source is.
    owner: &owner {type: string, minLength: 1, description: A user's name or number.}
    group: &group {type: string, minLength: 1, description: A group's name or number.}
    acl:
      type: array
      items: {type: string}
      description: >-
        All the entries for other users and groups, as in `[user:app:rw, group:adm:r]`; `[]` removes them. `mode` then gives the owning
        group's permissions, and the mask is set so that it takes nothing away.
    capabilities:
      type: array
      items: {type: string}
      description: All that the program has, as setcap takes them; a bare `cap_net_bind_service` means `=ep`. `[]` removes them.
    selinux_type: &selinux
      type: string
      pattern: "^[A-Za-z][A-Za-z0-9_.-]*$"
      description: >-
        The type in its SELinux label, or `policy` for the one that the policy gives the path. Without this, what is new gets
        the policy's label, and what exists keeps its own. It does nothing where SELinux is off.
    once: {type: boolean, default: false, description: Writes the content only when it creates the file. The mode and the owner are still kept.}
    if_exists: &exists {type: boolean, default: false, description: Does nothing where the path is missing.}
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
    A folder, and the missing folders above it. Neither `purge`, `recurse` nor a recursive removal follows a link or
    crosses a mount point.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    path: *path
    state: *state
    mode: {type: string, format: chmod, description: "The folder's permissions, octal or symbolic. A new one is 0755."}
    owner: {type: string, minLength: 1, description: "A user's name or number, for the folder and all that `source` puts in it."}
    group: {type: string, minLength: 1, description: "A group's name or number, likewise."}
    acl:
      type: array
      items: {type: string}
      description: >-
        As for a `file`. Entries such as `default:group:dev:rwX` are inherited by what is made in the folder; `X` counts only
        for folders and programs.
    selinux_type: *selinux
    recurse:
      type: boolean
      default: false
      description: >-
        Gives the owner, group, `acl` and `selinux_type` to all that the folder holds, and `mode` to the folders in it. That includes what an
        `archive` unpacks there. A path that a `file`, a `directory` or a `symlink` declares is left to that resource.
    file_mode:
      type: string
      format: chmod
      description: The permissions of the files that `recurse` reaches or `source` copies. With `recurse`, a symbolic `mode` is its default, as with `chmod -R`.
    if_exists: *exists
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
    except: {type: string, format: regex, minLength: 1, description: A line that matches this does not count as a match.}
    backrefs:
      type: boolean
      default: false
      description: >-
        Lets `line` use the groups of `match`, as `\1` or `\g<name>`. If no line matches, nothing is added. An edit that
        would change the file again on the next run fails in the plan.
    multiple:
      type: string
      enum: [first, last, all]
      description: What to do if several lines match; without it that fails. Only `all` can remove them.
    <<: &edit
      after: {type: string, format: regex, minLength: 1, description: "What is missing goes after the last line that matches this, or else at the end."}
      before: {type: string, format: regex, minLength: 1, description: "What is missing goes before the first line that matches this, or else at the end."}
      create: &create {type: boolean, default: false, description: Creates the file if it is missing.}
      <<: &edited
        if_exists: *exists
        mode: {type: string, format: chmod, description: "The file's permissions, octal or symbolic."}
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

replace:
  description: >-
    Every match of a pattern in a text file, replaced. All other bytes stay. If the result matches again, that is replaced too,
    and a pattern that would match its own result for ever fails in the plan.
  type: object
  additionalProperties: false
  required: [path, match, with]
  properties:
    path: {type: string, format: path, x-identity: true, description: "The file, of up to 64 MiB."}
    match: {type: string, format: regex, minLength: 1, description: "An RE2 pattern. It may span lines; `^` and `$` match at the ends of each."}
    with:
      type: string
      x-private: true
      description: What takes its place. `\1` and `\g<name>` are groups; `\n`, `\t`, `\\` and `\$` are a line break, a tab, a backslash and a dollar sign.
    backrefs: {type: boolean, default: true, description: "`false` writes `with` as it is."}
    except: {type: string, format: regex, minLength: 1, description: A match on a line that matches this is left alone.}
    after: {type: string, format: regex, minLength: 1, description: "Only what follows the first match of this is changed, and nothing if there is none."}
    before: {type: string, format: regex, minLength: 1, description: "Only what precedes the next match of this is changed, and nothing if there is none."}
    <<: *edited
  x-example: |
    no-swap-at-boot:
      replace:
        path: /etc/fstab
        match: '^([^#\s]\S*\s+\S+\s+swap\s.*)$'
        with: '# \1'

settings:
  description: >-
    Some keys of a configuration file. Its comments, its order and all its other bytes stay, and so does a key that has
    its value already, however that is spelled. A file that cannot be parsed, or an edit that would change any other key, fails in the plan.
  type: object
  additionalProperties: false
  required: [path, values]
  properties:
    path: {type: string, format: path, x-identity: true, description: "The file, of up to 64 MiB."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` removes the keys that `values` names."}
    format:
      type: string
      enum: [ini, json, yaml, toml, env, spaced]
      description: How the file is written. `env` is `KEY=value` as a shell reads it, and `spaced` is `Key value`. By default the file's name tells.
    values:
      type: object
      format: data
      x-private: true
      description: The keys, nested as in the file. A mapping is merged, a list replaces the whole list, and null removes a key.
    create: *create
    <<: *edited
  x-example: |
    journal-size:
      settings:
        path: /etc/systemd/journald.conf
        values:
          Journal: {SystemMaxUse: 500M, ForwardToSyslog: no}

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
