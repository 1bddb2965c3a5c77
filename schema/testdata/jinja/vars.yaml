name_: web
text: "Hello, wide World"
lines: "one\ntwo\n\nthree"
accents: "Ærø ünï"
n: 7
ratio: 1.50
mode: 0644
big: 1_000
clock: 1:30
off_: no
nothing:
empty: ""
day: 2020-01-02
nums: [3, 1, 2, 3]
words: [pear, Apple, fig]
nested: [1, [2, [3, null]], []]
ports: {https: 443, http: 80}
by_number: {80: plain, 443: tls}
people:
  - {name: ann, age: 31, groups: [dev, ops], admin: true}
  - {name: bo, age: 25, groups: [], admin: false}
  - {name: cy, age: 31, groups: [ops]}
base: &base {a: 1, deep: {x: [1], y: 2}}
merged: {<<: *base, b: 2}
same_n: "{{ n }}"
sum_: "{{ n + 1 }}"
as_int: "{{ '8' | int }}"
as_list: "{{ nums | sort }}"
as_bool: "{{ n > 3 }}"
as_json: "{{ ports | to_json }}"
as_null: "{{ nothing }}"
url: "http://{{ name_ }}:{{ ports.http }}/"
inner: {list: ["{{ n }}", "x{{ n }}"], url: "{{ url }}"}
blocky: |
  {% for w in words %}
  - {{ w }}
  {% endfor %}
broken: "{{ missing }}"
kept: !unsafe "{{ n }}"
slashes: '{{ "a.b" | regex_replace("(\w)\.(\w)", "\2.\1") }}'
addresses: [10.1.2.3, 10.1.2.3/24, 10.1.2.0/24, 10.1.2.255/24, 192.0.2.8/32, 10.1.2.0/31, 10.1.2.3/255.255.0.0, 169.254.0.1,
  "2001:DB8:0::1", "2001:db8::1/64", "2001:db8::/64", "2001:db8::/127", "fe80::1/64", host.test, 10.1.2.3/33]
