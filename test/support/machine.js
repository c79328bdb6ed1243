import assert from 'node:assert/strict';
import {mkdirSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {CLI, Lab} from './namespaces.js';

export const OUTSIDE = '192.0.2.9';
export const HOST = '192.0.2.1';

/**
 * A host with processes, mounts and a /run of its own, so that hopline sees no namespace or daemon but those made in it.
 * `lab`'s namespace `outside` is on its wire.
 */
export async function machine(name, boot = 'mount -t tmpfs none /run') {
  const lab = new Lab();
  for (const each of [name, 'outside']) lab.add(each);
  lab.connect(name, 'eth0', 'outside', 'eth0');
  lab.sh('outside', `ip addr add ${OUTSIDE}/24 dev eth0; ip route add default via ${HOST}`);
  lab.sh(name, `ip addr add ${HOST}/24 dev eth0; sysctl -qw net.ipv4.ip_forward=1`);
  const apart = ['unshare', '--mount', '--cgroup', '--pid', '--fork', '--mount-proc'];
  await lab.start(name, [...apart, 'sh', '-ec', `${boot}; echo up; while :; do sleep 1000; done`]).says(/^up$/m);
  const {pid} = lab.processes(name).find(each => each.name === 'sh');
  const bin = join(lab.folder, 'bin');
  mkdirSync(bin);

  const start = (command, {env, ...options} = {}) =>
    lab.start(name, ['nsenter', '-t', pid, '-m', '-p', '-C', '-u', '-w', ...command], {
      env: {PATH: `${bin}:${process.env.PATH}`, DOCKER_HOST: '', HOME: lab.folder, ...env},
      ...options,
    });
  const run = async (...args) => {
    const started = start(...args);
    return {status: await started.ended, out: started.out, err: started.err};
  };
  return {
    lab,
    start,
    run,
    at: path => join(lab.folder, path),
    hopline: (words, options) => run([process.execPath, CLI, ...words], options),
    async sh(script) {
      const {status, out, err} = await run(['sh', '-ec', script]);
      assert.equal(status, 0, err);
      return out;
    },
    /** Puts a shell script first on the PATH. */
    mock: (tool, script) => writeFileSync(join(bin, tool), `#!/bin/sh\n${script}\n`, {mode: 0o755}),
  };
}
