# Applies instances.yaml inside the LXD instances of an inventory, a quarter of them from each pod.
# The journals are on the instances, so the pods keep nothing.
apiVersion: v1
kind: ConfigMap
metadata: {name: inventory, namespace: trueup}
data:
  inventory.yaml: |
    web:
      vars: {ansible_connection: lxd}
      hosts:
        web[001:400]:
---
apiVersion: batch/v1
kind: Job
metadata: {name: instances, namespace: trueup}
spec:
  completionMode: Indexed
  # This is the N of --shard I/N.
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 1
  ttlSecondsAfterFinished: 86400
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
          # With a digest in place of the tag, all the pods run one version even if the tag moves.
          args:
            - apply
            - oci://registry.example/states/instances:prod
            - --inventory=/etc/trueup/inventory/inventory.yaml
            - --shard=$(SHARD)/4
            - --batch=1,25%
          env:
            - {name: REGISTRY_AUTH_FILE, value: /etc/trueup/registry/.dockerconfigjson}
            - name: SHARD
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/trueup}
            - {name: tmp, mountPath: /tmp}
            - {name: inventory, mountPath: /etc/trueup/inventory, readOnly: true}
            - {name: registry, mountPath: /etc/trueup/registry, readOnly: true}
            - {name: lxd, mountPath: /etc/trueup/lxd, readOnly: true}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: inventory, configMap: {name: inventory}}
        - {name: registry, secret: {secretName: registry-login}}
        - {name: lxd, secret: {secretName: lxd-client}}
