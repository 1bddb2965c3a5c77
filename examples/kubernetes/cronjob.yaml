# Applies trueup.yaml, a registry mirror and a LXD server, every ten minutes. docs/container.md has the steps.
# The volume keeps the journal and the last good bundle from run to run.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: trueup, namespace: trueup}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: trueup, namespace: trueup}
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  jobTemplate:
    spec:
      # The next run is the retry.
      backoffLimit: 0
      activeDeadlineSeconds: 3600
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          # A step that is in flight finishes after SIGTERM.
          terminationGracePeriodSeconds: 120
          securityContext:
            runAsNonRoot: true
            fsGroup: 65532
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: trueup
              image: registry.example/trueup:stable
              args: [apply, "oci://registry.example/states/platform:prod"]
              env:
                - {name: REGISTRY_AUTH_FILE, value: /etc/trueup/registry/.dockerconfigjson}
              resources:
                requests: {cpu: 100m, memory: 128Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: home, mountPath: /var/lib/trueup}
                - {name: tmp, mountPath: /tmp}
                - {name: registry, mountPath: /etc/trueup/registry, readOnly: true}
                - {name: lxd, mountPath: /etc/trueup/lxd, readOnly: true}
          volumes:
            - {name: home, persistentVolumeClaim: {claimName: trueup}}
            - {name: tmp, emptyDir: {}}
            - {name: registry, secret: {secretName: registry-login}}
            - {name: lxd, secret: {secretName: lxd-client}}
