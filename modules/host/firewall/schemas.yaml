firewall:
  description: >-
    One rule of the host's firewall, its default policy, or a translation of addresses, now and at boot. It goes through ufw or firewalld where that is
    active, and otherwise into an nftables table of trueup's own. Where rules overlap, the narrower one wins. The plan fails
    if the result would shut out sshd.
  type: object
  additionalProperties: false
  properties:
    port: {<<: &list {type: [array, string], minItems: 1, items: {type: string}, x-identity: true}, description: "The port that is connected to, a range such as `8000-8100`, or several. Without it, any."}
    protocol: {type: string, minLength: 1, x-identity: true, description: "One of `tcp`, `udp`, `any`, `ah`, `esp`, `gre`, `igmp` and `vrrp`. With a `port` it is `tcp` by default, and `any` means tcp and udp. Without one it is `any`."}
    from: {<<: *list, description: "The address or network that connects, or several. Without it, any."}
    to: {<<: *list, description: "The address or network that is connected to, or several. Without it, any."}
    interface: {type: string, minLength: 1, x-identity: true, description: "The interface by which the packets come in, or with `direction: out` go out. firewalld cannot match one."}
    out_interface: {type: string, minLength: 1, x-identity: true, description: The interface by which forwarded or masqueraded packets leave.}
    direction: {type: string, enum: [in, out, forward], default: in, x-identity: true, description: "Whether it is about connections to this host, from it or through it. `forward` needs nftables."}
    action: {type: string, enum: [allow, deny, reject, limit], default: allow, description: "`deny` drops packets, and `reject` also tells the sender. `limit` allows, but rejects an address that connects about 6 times in 30 seconds; firewalld cannot do that."}
    default: {type: string, enum: [allow, deny, reject], x-identity: true, description: "Makes this the policy of its `direction`: what happens to a connection that no rule matches."}
    masquerade: {type: boolean, default: false, x-identity: true, description: Gives the packets that match this host's address as they leave. It needs nftables.}
    redirect_to: {type: string, minLength: 1, x-identity: true, description: "Leads connections to `port` elsewhere: to a port of this host, such as `8080`, or to another machine, such as `192.0.2.7` or `192.0.2.7:80`. It needs nftables."}
    comment: {type: string, description: "One line of up to 120 bytes, which `nft list` and `ufw status` show."}
    shuts_out_ssh: {type: boolean, default: false, description: Lets this rule or policy close a port that sshd listens on.}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` removes the rule that matches the same packets. With an `action`, it removes only a rule that has that one."}
  x-example: |
    ssh:
      firewall: {port: 22}
    web:
      firewall: {port: [80, 443], comment: The shop}
    closed:
      firewall: {default: deny}
