import {execFileSync, spawn, spawnSync} from 'node:child_process';
import {randomBytes} from 'node:crypto';
import {mkdtempSync, readFileSync, rmSync} from 'node:fs';
import {createRequire} from 'node:module';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';
import {fileURLToPath} from 'node:url';

export const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));

export const pathOf = tool => spawnSync('sh', ['-c', 'command -v "$0"', tool], {encoding: 'utf8'}).stdout?.trim();

/** Why a test that makes network namespaces and runs these tools cannot run here; false if it can. */
export function lacking(...tools) {
  if (process.getuid?.() !== 0 || spawnSync('unshare', ['--net', 'true']).status !== 0) {
    return 'needs root and network namespaces';
  }
  const missing = ['ip', 'sysctl', ...tools].filter(tool => !pathOf(tool));
  return missing.length > 0 && `needs ${missing.join(', ')}`;
}

export function lackingCap() {
  try {
    return !createRequire(import.meta.url)('cap');
  } catch {
    return 'needs the optional module cap';
  }
}

/** Only a test that has failed waits so long. A busy machine makes `live` rest for a minute between two readings. */
export const PATIENCE_MS = 300_000;

export async function until(what, test) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    const result = await test();
    if (result) return result;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** Network namespaces that touch nothing else on the machine, and a folder. `destroy` ends all that runs in them. */
export class Lab {
  folder = mkdtempSync(join(tmpdir(), 'hopline-test-'));
  #prefix = `hopline-${randomBytes(3).toString('hex')}`;
  #names = [];

  fullName = name => `${this.#prefix}-${name}`;

  add(name) {
    execFileSync('ip', ['netns', 'add', this.fullName(name)]);
    this.#names.push(name);
    // A new bridge would report to 224.0.0.22 in the middle of a test's capture.
    this.sh(name, 'ip link set lo up; sysctl -qw net.ipv4.igmp_link_local_mcast_reports=0');
  }

  connect(name, device, peerName, peerDevice) {
    this.sh(name, `ip link add ${device} up type veth peer name ${peerDevice} netns ${this.fullName(peerName)}`);
    this.sh(peerName, `ip link set ${peerDevice} up`);
  }

  sh(name, script) {
    return execFileSync('ip', ['netns', 'exec', this.fullName(name), 'sh', '-ec', script], {
      encoding: 'utf8',
      stdio: 'pipe',
    });
  }

  /** Starts a program with the namespace's name as its host name. `out` and `err` grow; `ended` gives its status. */
  start(name, command, {env, ...options} = {}) {
    const named = ['unshare', '--uts', 'sh', '-c', 'hostname "$0" && exec "$@"', name, ...command];
    const child = spawn('ip', ['netns', 'exec', this.fullName(name), ...named], {
      cwd: this.folder,
      env: {...process.env, KUBECONFIG: join(this.folder, 'kubeconfig'), ...env},
      ...options,
    });
    const run = {child, out: '', err: '', ended: new Promise(resolve => child.on('close', resolve))};
    for (const [stream, key] of [
      [child.stdout, 'out'],
      [child.stderr, 'err'],
    ]) {
      stream?.setEncoding('utf8').on('data', text => {
        run[key] += text;
      });
    }
    let hasEnded = false;
    child.on('close', () => {
      hasEnded = true;
    });
    run.says = async pattern => {
      const said = () => pattern.test(run.out + run.err);
      await until(pattern, () => said() || hasEnded).catch(() => {});
      if (!said()) throw new Error(`no ${pattern} in:\n${run.out.slice(-3000)}${run.err.slice(-3000)}`);
    };
    return run;
  }

  async run(name, command, options) {
    const run = this.start(name, command, options);
    const status = await run.ended;
    return {status, out: run.out, err: run.err};
  }

  /** The processes in a namespace, as {pid, name}. */
  processes(name) {
    const pids = execFileSync('ip', ['netns', 'pids', this.fullName(name)], {encoding: 'utf8'}).match(/\d+/g) ?? [];
    return pids.flatMap(pid => {
      try {
        return {pid: Number(pid), name: readFileSync(`/proc/${pid}/comm`, 'utf8').trim()};
      } catch {
        return []; // it has ended since
      }
    });
  }

  destroy() {
    for (const name of this.#names) {
      spawnSync('sh', ['-c', 'kill -KILL $(ip netns pids "$0"); ip netns delete "$0"', this.fullName(name)]);
    }
    rmSync(this.folder, {recursive: true, force: true, maxRetries: 5});
  }
}
