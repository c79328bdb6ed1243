import assert from 'node:assert/strict';
import {mkdirSync, readdirSync} from 'node:fs';
import {join} from 'node:path';
import {describe, test} from 'node:test';
import {CLI, Lab, lacking, until} from '../support/namespaces.js';

describe('however live ends', {skip: lacking('tcpdump', 'curl', 'setpriv'), concurrency: 3}, () => {
  const LIVE = [process.execPath, CLI, 'live', '--save', 'out/kept.tgz'];
  function newLab(t) {
    const lab = new Lab();
    t.after(() => lab.destroy());
    lab.add('edge');
    mkdirSync(join(lab.folder, 'out'));
    return lab;
  }
  const knock = lab => lab.run('edge', ['curl', '--noproxy', '*', 'http://127.0.0.1:81/']);
  const capturing = async (lab, command = LIVE) => {
    const run = lab.start('edge', command);
    await run.says(/capturing on/);
    await knock(lab);
    return run;
  };

  /** Resolves to the warnings. */
  async function assertSaved(lab) {
    await until('all to end', () => lab.processes('edge').length === 0);
    assert.deepEqual(readdirSync(join(lab.folder, 'out')), ['kept.tgz']);
    const {out, err} = await lab.run('edge', [process.execPath, CLI, 'explain', '--json', 'out/kept.tgz']);
    assert.deepEqual(
      JSON.parse(out).connections.map(({target}) => target),
      ['127.0.0.1:81'],
    );
    return err;
  }

  test('by hangups, it saves', async t => {
    const lab = newLab(t);
    const run = await capturing(lab);
    run.child.kill('SIGHUP');
    await run.says(/127\.0\.0\.1:81/);
    run.child.kill('SIGHUP');
    await assertSaved(lab);
  });

  test('by a second Ctrl-C, it saves what it has', async t => {
    const lab = newLab(t);
    const run = await capturing(lab);
    await run.says(/127\.0\.0\.1:81/);
    run.child.kill('SIGTERM');
    run.child.kill('SIGINT');
    await assertSaved(lab);
  });

  test('by a closed pipe, it saves', async t => {
    const lab = newLab(t);
    const run = lab.start('edge', LIVE);
    await run.says(/capturing on/);
    run.child.stdout.destroy();
    await knock(lab);
    assert.equal(await run.ended, 0, run.err);
    await assertSaved(lab);
  });

  for (const [view, args, ending] of [
    ['the UI', [], 'kill-server'],
    ['timelines', ['--plain'], 'kill-server'],
    ['the UI', [], 'SIGTERM'],
  ]) {
    test(`by ${ending} under ${view}, it saves`, {skip: lacking('tmux')}, async t => {
      const lab = newLab(t);
      const tmux = (...words) => lab.run('edge', ['tmux', '-u', '-S', 'terminal', ...words]);
      const shows = pattern => until(pattern, async () => pattern.test((await tmux('capture-pane', '-p')).out));
      await tmux('new-session', '-d', '-x', '120', 'bash', '--norc');
      await tmux('send-keys', [...LIVE, ...args, '2>log'].join(' '), 'Enter');
      await until(
        'tcpdump',
        () => args.length === 0 || /capturing on/.test(lab.sh('edge', `cat ${lab.folder}/log; true`)),
      );
      if (args.length === 0) await shows(/LIVE 0 connections/);
      await knock(lab);
      if (ending === 'SIGTERM') {
        process.kill(lab.processes('edge').find(({name}) => /^(node|MainThread)/.test(name)).pid, ending);
        await until(
          'the screen to be restored',
          async () => (await tmux('display', '-p', '#{alternate_on}')).out === '0\n',
        );
      }
      await tmux('kill-server');
      await assertSaved(lab);
      assert.match(lab.sh('edge', `cat ${lab.folder}/log`), /saved out\/kept.tgz\n$/);
    });
  }

  test('by the death of tcpdump, it says how, and saves', async t => {
    const lab = newLab(t);
    const run = await capturing(lab);
    await run.says(/127\.0\.0\.1:81/);
    process.kill(lab.processes('edge').find(({name}) => name === 'tcpdump').pid, 'SIGKILL');
    assert.equal(await run.ended, 2);
    assert.match(run.err, /saved out\/kept.tgz\nhopline: cannot capture: it ended with SIGKILL\n$/);
    assert.match(await assertSaved(lab), /ended early: cannot capture: it ended with SIGKILL/);
  });

  test('by a tcpdump that cannot change its user, it says so, and leaves nothing', async t => {
    const lab = newLab(t);
    const {status, err} = await lab.run('edge', ['setpriv', '--bounding-set', '-setuid,-setgid', ...LIVE, '-d', '0.1']);
    if (status === 0) return t.skip('needs a tcpdump that changes its user');
    assert.match(err, /cannot capture: tcpdump: Couldn't change to.*needs CAP_SETUID and CAP_SETGID/s);
    assert.deepEqual([status, readdirSync(join(lab.folder, 'out'))], [2, []]);
  });

  test('on a full disk, it goes on explaining, and keeps a folder that opens instead of half an archive', async t => {
    const lab = newLab(t);
    const small = `mount -t tmpfs -o size=1m none out; "$@" & echo $! >pid; wait $! || echo "status $?"
      ls -A out; "$1" "$2" explain out/*/kept`;
    const run = await capturing(lab, ['unshare', '--mount', 'sh', '-c', small, 'sh', ...LIVE, 'tcp']);
    const flood = `const s = require('dgram').createSocket('udp4').on('error', () => {});
      s.connect(9, '127.0.0.1', () => { for (let i = 0; i < 9000; i++) s.send(crypto.randomBytes(300)); s.close(); })`;
    await lab.run('edge', [process.execPath, '-e', flood]);
    await run.says(/cannot write out\/kept.tgz\S*: no space left on device; later frames are explained/);
    await lab.run('edge', ['curl', '--noproxy', '*', 'http://127.0.0.1:82/']);
    await run.says(/127\.0\.0\.1:82/);
    lab.sh('edge', `kill $(cat ${lab.folder}/pid)`);
    await run.ended;
    assert.match(run.err, /what was captured is kept in out\/kept.tgz.\w+\/kept\n/);
    assert.match(run.out, /status 2\nkept.tgz.\w+\n[^.].*127\.0\.0\.1:81/s);
  });
});
