import { chartFiles } from '../support/chart-server.js';

export const hookJob = (name: string, events = name, tag = '1') => `apiVersion: batch/v1
kind: Job
metadata:
  name: ${name}
  annotations: {helm.sh/hook: "${events}", helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}
spec:
  backoffLimit: 0
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: "example.invalid/app:${tag}"}]}}
`;

/** A chart with a password that `lookup` keeps, a value that tells an upgrade, and hooks. */
export const shop = (files: Record<string, string> = {}, version = '1.0.0') =>
  chartFiles('shop', version, {
    'values.yaml': 'tag: "1"\nbackup: "1"',
    'templates/hooks.yaml': [
      ...['pre-install', 'pre-upgrade', 'test'].map((event) => hookJob(event)),
      hookJob('smoke', 'post-install,test'),
      hookJob('pre-delete', 'pre-delete', '{{ .Values.backup }}'),
    ].join('---\n'),
    'templates/app.yaml': `{{ $old := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ .Values.password | default (randAlphaNum 20) | b64enc }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: webhook}
data: {failurePolicy: {{ .Release.IsUpgrade | ternary "Fail" "Ignore" }}, tag: "{{ .Values.tag }}"}`,
    ...files,
  });

/** No two renders of it are alike. */
export const RANDOM_POD = {
  'templates/api.yaml': `apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 0
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}, annotations: {ca: x{{ (genCA "api" 1).Cert | sha256sum }} }}
    spec: {containers: [{name: {{ .Values.container | default "main" }}, image: "example.invalid/app:1"}]}`,
};
