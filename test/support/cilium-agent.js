// A stand-in for Cilium's command line, which prints what a real agent (1.17) once did and knows no other command.
import {cpSync} from 'node:fs';
import {newFolder} from './rewritten.js';

/** The sample's dumps of that agent, and those that the sample does without. */
export const RECORDED = newFolder();
for (const folder of ['../../samples/cilium-policy/node1', '../fixtures/cilium-agent']) {
  const filter = path => /(node1|cilium-agent|cilium-[\w-]+\.txt)$/.test(path);
  cpSync(new URL(folder, import.meta.url), RECORDED, {recursive: true, filter});
}

const ANSWERS = {
  'bpf nat list': 'bpf-nat-list',
  'bpf lb list': 'bpf-lb-list',
  'bpf lb list --backends': 'bpf-lb-backends',
  'bpf lb list --revnat': 'bpf-lb-revnat',
  'bpf ipcache list': 'bpf-ipcache-list',
  'bpf endpoint list': 'bpf-endpoint-list',
  'bpf policy get --all -n': 'bpf-policy-get-n',
  'bpf tunnel list': 'bpf-tunnel-list',
  'bpf metrics list': 'bpf-metrics-list',
  'status --verbose': 'status',
  'config --all': 'config',
  'service list': 'service-list',
  'endpoint list': 'endpoint-list',
  'identity list': 'identity-list',
};

/** A shell script. `cases` are tried first, and each command is noted in `log`. */
export const ciliumTool = ({folder = RECORDED, log = '/dev/null', cases = ''} = {}) => `#!/bin/sh
echo "$*" >>${log}
case "$*" in
${cases}
${Object.entries({'bpf ct list global': 'bpf-ct-list', ...ANSWERS})
  .map(([words, name]) => `'${words}') cat ${folder}/cilium-${name}.txt ;;`)
  .join('\n')}
*) echo "unknown command: $*" >&2; exit 1 ;;
esac
`;
