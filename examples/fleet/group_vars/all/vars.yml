domain: example.org
root: "{{ lookup('env', 'FLEET_ROOT') | default('/tmp/trueup-fleet', true) }}/{{ inventory_hostname }}"
database_password: "{{ vault_database_password }}"
