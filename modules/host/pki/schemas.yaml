private_key:
  description: >-
    A private key, for TLS or for ssh. It is made on the host when the file is missing, and no report or saved plan holds it.
    A key that is there is never replaced unless `if_different` says so.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    path: &path {type: string, format: path, x-identity: true, description: The file.}
    format: {type: string, enum: [pem, openssh], default: pem, x-identity: true, description: "`pem` is PKCS #8. `openssh` is what ssh-keygen writes, with the public key in `PATH.pub`."}
    type: {type: string, enum: [rsa, ecdsa, ed25519], description: "The algorithm. Without it a key of any type will do, and a new one is `rsa`."}
    size: {type: integer, description: "The bits: 2048 to 16384 for `rsa`, and 256, 384 or 521 for `ecdsa`. Without it any will do, and a new key has 4096 or 256."}
    comment: {type: string, description: "The comment in the `.pub` file."}
    if_different: {type: string, enum: [fail, keep, replace], default: fail, description: "What becomes of a key of another `type` or `size`. After `replace`, only the run's backup has the old one."}
    mode: {type: string, format: chmod, description: Permissions. A new key is 0600.}
    owner: &owner {type: string, minLength: 1, description: A user's name or number.}
    group: &group {type: string, minLength: 1, description: A group's name or number.}
    parents: &parents {type: boolean, default: false, description: "Makes missing folders above it, with mode 0755."}
    state: &state {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there. A file that holds anything else is not removed.}
  x-outputs:
    public_key: The public key, in PEM or as a line for `authorized_keys`.
  x-example: |
    deploy-key:
      private_key: {path: /etc/deploy/id_ed25519, format: openssh, type: ed25519, comment: deploy, parents: true}
certificate_request:
  description: >-
    A certificate signing request in PEM, for an authority to sign. It is written again when what it asks for, or its key, changes.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    path: *path
    key: {type: string, format: path, description: The file of the private key. It is required.}
    <<: &profile
      common_name: {type: string, minLength: 1, description: The subject's CN.}
      names:
        type: [array, string]
        items: {type: string, minLength: 1}
        description: >-
          The alternative names: hosts, IP addresses, mail addresses and URIs. `DNS:`, `IP:`, `email:` or `URI:` may come before each.
          Without it, a `common_name` that is a host or an address is the one name, except in an authority.
      organization: {type: string, minLength: 1, description: The subject's O.}
      organizational_unit: {type: string, minLength: 1, description: The subject's OU.}
      locality: {type: string, minLength: 1, description: The subject's L.}
      province: {type: string, minLength: 1, description: The subject's ST.}
      country: {type: string, pattern: "^[A-Z]{2}$", description: "The subject's C, in two capitals."}
      authority: {type: boolean, default: false, description: Whether it may sign certificates.}
      key_usage:
        type: array
        items: {type: string, enum: [digitalSignature, nonRepudiation, keyEncipherment, dataEncipherment, keyAgreement, keyCertSign, cRLSign]}
        description: What the key may do. Without it, an authority's may sign data, certificates and revocation lists, and any other is not limited.
      extended_key_usage:
        type: array
        items: {type: string, enum: [serverAuth, clientAuth, codeSigning, emailProtection, timeStamping, OCSPSigning]}
        description: What the certificate is for. Without it, anything.
      mode: {type: string, format: chmod, description: Permissions. A new file is 0644.}
      owner: *owner
      group: *group
      parents: *parents
      state: *state
  x-example: |
    shop-key:
      private_key: {path: /etc/shop/tls.key, type: ecdsa, parents: true}
    shop-request:
      certificate_request: {path: /etc/shop/tls.csr, key: /etc/shop/tls.key, common_name: shop.example.com}
certificate:
  description: >-
    An X.509 certificate in PEM, self-signed or signed by an authority on this host. It is issued again before it expires,
    and when its names, its key or its authority's key change.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    path: *path
    key: {type: string, format: path, description: "The file of its private key. Only a `request` that a `ca` signs does without."}
    request: {type: string, format: path, description: "The file of a request, which gives the subject, the names and the usages in place of the fields here."}
    ca: {type: string, format: path, description: The file of the authority's certificate. Without it the certificate is self-signed.}
    ca_key: {type: string, format: path, description: The file of the authority's private key.}
    days: {type: integer, minimum: 1, maximum: 36500, description: "How long it is valid. Without it any length will do, and a new one lasts 365 days."}
    renew_days: {type: integer, minimum: 0, description: "It is renewed once fewer days are left. The default is 30, or a third of its life if that is less."}
    if_foreign: {type: string, enum: [fail, keep, replace], default: fail, description: "What becomes of a certificate that another authority has signed. `keep` suits a stand-in for one that is to come from elsewhere."}
    <<: *profile
  x-example: |
    intranet-key:
      private_key: {path: /etc/intranet/tls.key, type: ecdsa, parents: true}
    intranet:
      certificate: {path: /etc/intranet/tls.crt, key: /etc/intranet/tls.key, names: [intranet.example.com, 192.0.2.7]}
