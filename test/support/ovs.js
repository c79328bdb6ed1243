import {execFileSync, spawn} from 'node:child_process';
import {once} from 'node:events';
import {existsSync, mkdtempSync, rmSync} from 'node:fs';
import {connect} from 'node:net';
import {tmpdir} from 'node:os';
import {delimiter, join} from 'node:path';
import {createInterface} from 'node:readline';

const folderOf = tool => process.env.PATH.split(delimiter).find(folder => existsSync(join(folder, tool)));

/** Why tests that need Open vSwitch are skipped, or false. */
export const noOvs = !['ovs-vswitchd', 'ovsdb-server', 'ovs-ofctl'].every(folderOf) && 'needs Open vSwitch';

/** What `ovs-appctl` does, without a process for each call. */
function controlSocket(path) {
  const socket = connect(path).setEncoding('utf8');
  const waiting = [];
  let text = '';
  socket.on('data', chunk => {
    text += chunk;
    if (!text.endsWith('}')) return;
    let reply;
    try {
      reply = JSON.parse(text);
    } catch {
      return; // The brace was inside a string.
    }
    text = '';
    const {resolve, reject} = waiting.shift();
    if (reply.error) reject(new Error(reply.error));
    else resolve(reply.result);
  });
  socket.on('error', () => {});
  socket.on('close', () => {
    for (const {reject} of waiting.splice(0)) reject(new Error('ovs-vswitchd has ended'));
  });
  const call = (method, ...params) =>
    new Promise((resolve, reject) => {
      waiting.push({resolve, reject});
      socket.write(JSON.stringify({id: 0, method, params}));
    });
  return {call, close: () => socket.destroy()};
}

/**
 * Starts Open vSwitch in a temporary folder. All its devices are dummies: it needs no root and touches no interface.
 * With `env`, its tools reach it. `run` calls one of them; `appctl` takes one call at a time.
 */
export async function startOvs() {
  const folder = mkdtempSync(join(tmpdir(), 'hopline-ovs-'));
  const folders = ['RUN', 'LOG', 'DB', 'SYSCONF'].map(kind => [`OVS_${kind}DIR`, folder]);
  const env = {...process.env, ...Object.fromEntries(folders)};
  const run = (tool, words, input) =>
    execFileSync(tool, words, {env, input, encoding: 'utf8', maxBuffer: 2 ** 28, stdio: 'pipe'});
  const daemons = [];
  async function start(tool, ...words) {
    const daemon = spawn(tool, ['--pidfile', '-vsyslog:off', ...words], {env, stdio: ['ignore', 'ignore', 'pipe']});
    daemons.push(daemon);
    await new Promise((resolve, reject) => {
      const lines = createInterface(daemon.stderr);
      lines.on('line', line => /\(Open vSwitch\) \d/.test(line) && resolve());
      daemon.on('error', reject).on('exit', status => reject(new Error(`${tool} ended with ${status}`)));
    });
    return daemon;
  }
  const kill = () => {
    for (const daemon of daemons) daemon.kill('SIGKILL');
    rmSync(folder, {recursive: true, force: true, maxRetries: 3});
  };
  process.once('exit', kill);

  run('ovsdb-tool', [
    'create',
    join(folder, 'conf.db'),
    join(folderOf('ovs-ofctl'), '../share/openvswitch/vswitch.ovsschema'),
  ]);
  await start('ovsdb-server', `--remote=punix:${join(folder, 'db.sock')}`, join(folder, 'conf.db'));
  run('ovs-vsctl', ['--no-wait', 'init']);
  const {pid} = await start('ovs-vswitchd', '--enable-dummy=system', '--disable-system', '--disable-system-route');
  const control = controlSocket(join(folder, `ovs-vswitchd.${pid}.ctl`));
  await control.call('vlog/set', 'off');
  return {
    folder,
    env,
    run,
    appctl: control.call,
    async stop() {
      control.close();
      const ends = daemons.filter(each => (each.exitCode ?? each.signalCode) === null).map(each => once(each, 'exit'));
      kill();
      await Promise.all(ends);
      process.off('exit', kill);
    },
  };
}
