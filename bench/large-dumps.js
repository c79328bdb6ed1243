// Single dumps of a size that only the largest hosts and clusters have.
import {appendFileSync} from 'node:fs';

const BATCH = 10_000;
const address = (first, number) => `${first}.${(number >> 16) & 255}.${(number >> 8) & 255}.${number & 255}`;

function append(file, count, textOf) {
  for (let from = 0; from < count; from += BATCH)
    appendFileSync(file, Array.from({length: Math.min(BATCH, count - from)}, (_, at) => textOf(from + at)).join(''));
}

/** Translated connections from a quarter as many clients. */
export const writeConntrack = (file, entries) =>
  append(file, entries, number => {
    const [client, port] = [address(100, number >> 2), 32768 + ((number * 7919) % 28000)];
    const original = `src=${client} dst=${address(10, 0x600000 + (number % 500))} sport=${port} dport=80`;
    const reply = `src=${address(10, 0xc80000 + (number % 5000))} dst=192.168.0.1 sport=8080 dport=${port}`;
    return `tcp      6 86399 ESTABLISHED ${original} ${reply} [ASSURED] mark=0 use=1\n`;
  });

const variables = Array.from({length: 30}, (_, at) => `      - name: SETTING_${at}\n        value: "value-${at}"\n`);
const conditions = ['Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map(
  type => `    - lastProbeTime: null
      lastTransitionTime: "2026-01-01T00:00:00Z"
      status: "True"
      type: ${type}
`,
);

const podOf = number => `- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Pod","metadata":{"name":"filler-${number}"},"spec":{"containers":[${'{"name":"app"},'.repeat(40)}]}}
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      app: filler-${number % 1000}
      pod-template-hash: 7c5ddbdf54
    name: filler-${number}
    namespace: team-${number % 200}
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: filler-${number % 1000}-7c5ddbdf54
    resourceVersion: "${number}"
  spec:
    containers:
    - env:
${variables.join('')}      image: example.org/filler:1.0
      name: app
      ports:
      - containerPort: 8080
        protocol: TCP
      resources:
        limits:
          memory: 256Mi
    dnsPolicy: ClusterFirst
    nodeName: worker-${number % 1000}
    restartPolicy: Always
  status:
    conditions:
${conditions.join('')}    phase: Running
    podIP: ${address(10, 0xd00000 + number)}
    podIPs:
    - ip: ${address(10, 0xd00000 + number)}
`;

/** As `kubectl get pods -A -o yaml` prints them. */
export function writePodsYaml(file, megabytes) {
  appendFileSync(file, 'apiVersion: v1\nitems:\n');
  append(file, Math.round((megabytes * 1e6) / podOf(50_000).length), podOf);
  appendFileSync(file, 'kind: List\nmetadata:\n  resourceVersion: ""\n');
}
