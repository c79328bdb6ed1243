import {generateKeyPairSync, randomUUID} from 'node:crypto';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {until} from './namespaces.js';

/** Starts etcd and kube-apiserver in the namespace `desk`, and writes the lab's kubeconfig. Resolves to a kubectl function. */
export async function startApiServer(lab, address, serviceRanges = '10.96.0.0/16') {
  const write = (name, text) => writeFileSync(join(lab.folder, name), text);
  const token = randomUUID();
  write('tokens.csv', `${token},admin,admin,system:masters\n`);
  const {privateKey} = generateKeyPairSync('rsa', {modulusLength: 2048});
  write('accounts.key', privateKey.export({type: 'pkcs1', format: 'pem'}));
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'lab',
    clusters: [{name: 'lab', cluster: {server: `https://${address}:6443`, 'insecure-skip-tls-verify': true}}],
    users: [{name: 'admin', user: {token}}],
    contexts: [{name: 'lab', context: {cluster: 'lab', user: 'admin'}}],
  };
  write('kubeconfig', JSON.stringify(kubeconfig));
  lab.start('desk', ['etcd', '--data-dir=etcd']);
  lab.start('desk', [
    ...['kube-apiserver', '--etcd-servers=http://127.0.0.1:2379', '--cert-dir=certificates'],
    ...[
      `--advertise-address=${address}`,
      '--token-auth-file=tokens.csv',
      `--service-cluster-ip-range=${serviceRanges}`,
    ],
    ...['--service-account-key-file=accounts.key', '--service-account-signing-key-file=accounts.key'],
    ...['--service-account-issuer=lab', '--kubelet-preferred-address-types=InternalIP'],
  ]);
  const kubectl = (...args) => lab.run('desk', ['kubectl', ...args]);
  await until('the API server', async () => (await kubectl('create', 'serviceaccount', 'default')).status === 0);
  return kubectl;
}
