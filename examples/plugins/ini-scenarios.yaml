# trueup plugin test ./ini.py --scenarios ini-scenarios.yaml
- kind: option
  setup: printf '; a comment\n[server]\nhost = a\n[other]\n' > app.ini
  spec: {path: app.ini, section: server, key: port, value: 8080}
  verify: test "$(sed -n 4p app.ini)" = 'port = 8080'
  drifts:
    value: {run: sed -i s/8080/9090/ app.ini}
  break: mv app.ini app.good && mkdir app.ini
  mend: rmdir app.ini && mv app.good app.ini
  export: [app.ini]
