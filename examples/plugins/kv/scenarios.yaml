# trueup plugin test ./kv --scenarios scenarios.yaml
- kind: entry
  spec: {key: hello, value: world}
  verify: "grep -q '\"hello\": \"world\"' kv.json"
  drifts:
    value: {run: sed -i s/world/moon/ kv.json}
  break: mv kv.json kv.good && echo '{' > kv.json
  mend: mv kv.good kv.json
  export: [kv.json]
