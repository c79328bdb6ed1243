import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync} from 'node:fs';
import {join, resolve} from 'node:path';
import {test} from 'node:test';
import {gzipSync} from 'node:zlib';
import {create, Header} from 'tar';
import {LIMITS, UserError} from '../../src/base/problem.ts';
import {gatherEvidence} from '../../src/input/gather.ts';
import {MANIFEST_HEAD} from '../../src/input/manifest.ts';
import {gunzip, unzip} from '../../src/input/unpack.ts';
import {SAMPLES} from '../state/samples.js';
import {enter, gather, plain, pointsOf, positionsOf, problemsOf, ROOT, TOUR, tour} from './folder.js';

const PCAP = tour('master/wlo1.pcap');
const frameCounts = evidence => evidence.captures.map(placed => positionsOf(evidence, placed).length);
const FRAMES = frameCounts(await gather({'a/eth0.pcap': PCAP}))[0];

function tarOf(...members) {
  const blocks = members.flatMap(({content = '', ...fields}) => {
    const header = Buffer.alloc(512);
    new Header({type: 'File', size: content.length, mtime: new Date(0), ...fields}).encode(header);
    return [header, Buffer.from(content), Buffer.alloc(-content.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

test('kind is told by content, never by name', async () => {
  const evidence = await gather({
    'a/eth0.txt': PCAP,
    'a/eth1.pcap': SAMPLES.ipRoute,
    'a/eth2': gzipSync(tour('slave/wlo1.pcap')),
    'a/x.pcap.gz': gzipSync(SAMPLES.ipRule),
  });
  const {routes, routingRules} = evidence.cluster.nodes.get('a');
  assert.deepEqual(
    [pointsOf(evidence), routes.length, routingRules.length],
    [['a/eth0.txt a/eth0', 'a/eth2 a/eth2'], 7, 5],
  );
  assert.deepEqual(evidence.linesAround(routingRules[0].place, 3, 0), [{line: 1, text: '0:\tfrom all lookup local'}]);
});

for (const [name, content, cause] of [
  ['missing', undefined, /no such file/],
  ['empty', '', /is empty/],
  ['blank', '\n \n', /is empty/],
  ['prose', 'The cluster broke on Tuesday.', /holds no capture or dump/],
  ['other JSON', '{"name": "hopline"}', /holds no capture or dump/],
  ['failed', 'bash: ipvsadm: command not found', /only the message of a command that failed: bash: ipvsadm/],
  [
    'a capture saved by PowerShell',
    Buffer.from(`\ufeff${PCAP.toString('latin1')}`, 'utf16le'),
    /PowerShell.*tcpdump -w/,
  ],
  ['unmarked UTF-16', Buffer.from(SAMPLES.ipRoute, 'utf16le'), /is UTF-16/],
  ['a capture saved as text', PCAP.toString(), /mangled.*tcpdump -w/],
  ['a screenshot', Buffer.from('89504e470d0a1a0a0000', 'hex'), /is a picture/],
  ['a web page', '<!DOCTYPE html>\n<html><body>Sign in</body></html>', /is a web page/],
  ['a cut zip', Buffer.from('504b030414000000', 'hex'), /the archive is cut or damaged/],
  ['zstd', Buffer.from('28b52ffd0400', 'hex'), /unpack it first/],
  ['a program', Buffer.from('7f454c46020101000000', 'hex'), /is binary, but neither pcap nor pcapng/],
  ['a long line', 'x'.repeat(LIMITS.lineLength + 1), /line 1 is longer than the limit/],
  ['gzip within gzip', [1, 2, 3, 4, 5].reduce(bytes => gzipSync(bytes), PCAP), /is packed more than 4 times/],
]) {
  test(`${name}: named with its cause, while the rest is used`, async () => {
    const evidence = await gather({'a/eth0.pcap': PCAP, ...(content !== undefined && {'a/bad': content})}, [
      'a/eth0.pcap',
      'a/bad',
    ]);
    assert.deepEqual([evidence.captures.length, evidence.problems.map(({file}) => file)], [1, ['a/bad']]);
    assert.match(evidence.problems[0].message, cause);
    await assert.rejects(gatherEvidence(['a/bad']), error => error instanceof UserError && cause.test(error.message));
  });
}

test('a cut gzip file gives what came before', async () => {
  const packed = gzipSync(PCAP);
  const evidence = await gather({'a/eth0.pcap.gz': packed.subarray(0, packed.length / 2)});
  assert.match(problemsOf(evidence)[0], /^a\/eth0.pcap.gz: its gzip stream is cut/);
  const [count] = frameCounts(evidence);
  assert.ok(count > FRAMES / 4 && count < FRAMES);
});

test('hidden files are passed over, and links that loop end', async () => {
  enter({'a/eth0.pcap': PCAP, '.git/config': 'x', 'a/.DS_Store': 'x'});
  symlinkSync('..', 'a/up');
  symlinkSync('self', 'a/self');
  const evidence = await gatherEvidence(['.']);
  assert.deepEqual(
    [pointsOf(evidence), problemsOf(evidence)],
    [
      ['a/eth0.pcap a/eth0'],
      ['a/self: is a symbolic link that leads in a circle', 'a/up: is the same as ., and used once'],
    ],
  );
});

test('an archive is read as its folder is', async () => {
  enter({});
  await create({file: 'tour.tar.gz', gzip: true, cwd: TOUR}, ['.']);
  const [packed, loose] = [await gatherEvidence(['tour.tar.gz']), await gatherEvidence([TOUR])];
  assert.deepEqual(
    pointsOf(packed),
    pointsOf(loose).map(point => point.replace(TOUR, 'tour.tar.gz')),
  );
  assert.deepEqual(
    [frameCounts(packed).sort(), packed.problems, packed.placements],
    [frameCounts(loose).sort(), [], []],
  );
  assert.equal(
    packed.linesAround({file: 'tour.tar.gz/master/ip-rule.txt', line: 1}, 0, 0)[0].text,
    '0:\tfrom all lookup local',
  );
  writeFileSync('cut.tgz', readFileSync('tour.tar.gz').subarray(0, 20_000));
  const cut = await gatherEvidence(['cut.tgz']);
  assert.match(problemsOf(cut).join(), /cut.tgz: the archive is cut or damaged/);
  assert.ok(cut.cluster.nodes.size > 0);
});

test('an archive writes nothing by name, follows no link, and is held to the size limit', async () => {
  const evidence = await gather({
    'x.tar': tarOf(
      {path: '../../a/routes', content: SAMPLES.ipRoute},
      {path: 'a/link', type: 'SymbolicLink', linkpath: '../rules'},
    ),
    'huge.tar': tarOf({path: 'a/eth0.pcap', size: LIMITS.unpackedBytes + 1}),
  });
  assert.equal(evidence.cluster.nodes.get('a').routes[0].place.file, 'x.tar/a/routes');
  assert.deepEqual([readdirSync('.'), existsSync('../../a')], [['huge.tar', 'x.tar'], false]);
  assert.deepEqual(
    problemsOf(evidence),
    [
      'x.tar/a/link: is a link inside an archive, and is not followed',
      'huge.tar: holds a/eth0.pcap, which is larger than the limit for unpacked input',
    ].reverse(),
  );
  const bytes = gzipSync(Buffer.alloc(2 ** 22));
  await assert.rejects(
    gunzip('bomb', {bytes, size: bytes.length}, {left: 2 ** 20}, assert.fail),
    /more than the limit/,
  );
});

const needsZip = {skip: spawnSync('zip', ['-v']).error && 'needs zip'};

test('a zip archive is read as its folder is, also inside another', needsZip, async () => {
  enter({});
  spawnSync('zip', ['-qr', resolve('tour.zip'), '.'], {cwd: TOUR});
  spawnSync('zip', ['-q0', 'outer.zip', 'tour.zip']);
  const loose = await gatherEvidence([TOUR]);
  for (const [argument, path] of [
    ['tour.zip', 'tour.zip'],
    ['outer.zip', 'outer.zip/tour.zip'],
  ]) {
    const packed = await gatherEvidence([argument]);
    assert.deepEqual(
      [pointsOf(packed), frameCounts(packed).sort(), packed.problems, packed.placements, packed.inputFiles],
      [pointsOf(loose).map(point => point.replace(TOUR, path)), frameCounts(loose).sort(), [], [], [argument]],
    );
  }
});

test('a zip archive leads nowhere outside, and a bad member stops no other', needsZip, async () => {
  enter({'a/routes': SAMPLES.ipRoute, 'a/secret': 'x', 'a/broken': SAMPLES.rules.repeat(9), 'b/mimetype': 'x'});
  symlinkSync('routes', 'a/link');
  spawnSync('zip', ['-qy', '../x.zip', '../a/link', '../a/routes'], {cwd: 'b'});
  spawnSync('zip', ['-qP', 'word', 'x.zip', 'a/secret']);
  spawnSync('zip', ['-q', '../notes.odt', 'mimetype'], {cwd: 'b'});
  spawnSync('zip', ['-qX', 'broken.zip', 'a/broken']);
  const broken = readFileSync('broken.zip');
  writeFileSync('broken.zip', Buffer.from(broken).fill(0xff, 38, 48));
  broken.writeUInt32LE(2 ** 31, broken.lastIndexOf('PK\x01\x02') + 24);
  const evidence = await gatherEvidence(['x.zip', 'notes.odt', 'broken.zip']);
  assert.equal(evidence.cluster.nodes.get('a').routes[0].place.file, 'x.zip/a/routes');
  assert.deepEqual(problemsOf(evidence).slice(0, 3), [
    'x.zip/a/link: is a link inside an archive, and is not followed',
    'x.zip/a/secret: is encrypted, or compressed otherwise than by deflate; unzip it first',
    'notes.odt: is an office document; save the text itself',
  ]);
  assert.match(problemsOf(evidence)[3], /^broken.zip\/a\/broken: the archive is cut or damaged/);
  const unpacking = {allowance: {left: 2 ** 30}, report: assert.fail, wants: () => true};
  await assert.rejects(unzip('bomb', {bytes: broken, size: broken.length}, unpacking), /larger than the limit/);
});

for (const order of ['little', 'big']) {
  test(`UTF-16, ${order}-endian, is read as UTF-8 is`, async () => {
    const packet = '10:00:00.000001 IP 192.0.2.1.4000 > 192.0.2.2.80: Flags [S], seq 5, win 9, length 0\n';
    const texts = {
      'a/routes': SAMPLES.ipRoute,
      'a/eth0.txt': packet.repeat(20_000),
      objects: `${tour('kubectl.json')}`,
    };
    const encoded = Object.entries(texts).map(([name, text]) => {
      const bytes = Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le');
      return [name, order === 'big' ? bytes.swap16() : bytes];
    });
    const contentOf = evidence => [
      plain([evidence.cluster.nodes.get('a').routes, evidence.cluster.objects.services]),
      frameCounts(evidence),
      evidence.linesAround({file: 'a/routes', line: 2}, 1, 0),
      evidence.problems,
    ];
    const expected = contentOf(await gather(texts));
    assert.deepEqual(expected[1], [20_000]);
    assert.deepEqual(contentOf(await gather(Object.fromEntries(encoded))), expected);
  });
}

test("lines that are shown hold no URL's secrets, and no packets but the one asked for", async () => {
  const {linesAround} = await gather({
    'a/log': [
      '$ curl https://ann:hunter2@example.net/',
      '$ tcpdump -nA -i eth0',
      '10:00:00.000001 IP 192.0.2.1.4000 > 192.0.2.2.80: Flags [P.], seq 1:9, ack 1, win 9, length 8',
      'Cookie: hunter2',
      '$ ip route',
      'default via 192.0.2.254 dev eth0',
    ].join('\n'),
  });
  const shown = linesAround({file: 'a/log', line: 6}, 9, 0);
  assert.deepEqual(
    shown.map(({line}) => line),
    [1, 2, 5, 6],
  );
  assert.doesNotMatch(JSON.stringify(shown), /hunter2/);
});

test('standard input and pipes are spooled, and a kill leaves nothing behind', () => {
  enter({'eth0.pcap.gz': gzipSync(PCAP), routes: SAMPLES.ipRoute});
  mkdirSync('spool');
  writeFileSync(
    'run.mjs',
    `import {gatherEvidence} from ${JSON.stringify(join(ROOT, 'src/input/gather.ts'))};
     const {captures: [{node, capture}], cluster} = await gatherEvidence(process.argv.slice(2));
     console.log(node, capture.size, cluster.nodes.get('a').routes.length);
     process.kill(process.pid, 'SIGKILL');`,
  );
  const script = 'cat "$1/eth0.pcap.gz" | "$0" --import tsx "$1/run.mjs" a/eth0=- a=<(cat "$1/routes")';
  const {stdout} = spawnSync('bash', ['-c', script, process.execPath, process.cwd()], {
    cwd: ROOT,
    env: {...process.env, TMPDIR: resolve('spool')},
    encoding: 'utf8',
  });
  assert.equal(stdout, `a ${PCAP.length} 7\n`);
  assert.deepEqual(
    readdirSync('spool').filter(name => name.startsWith('hopline')),
    [],
  );
});

test("a manifest gives captures their filter, drops and interfaces' names, and tells of failures", async () => {
  const times = {started: '2024-03-05T09:15:02Z', ended: '2024-03-05T09:15:09Z'};
  const capture = {
    ...times,
    file: 'logs/any.pcap',
    node: 'logs',
    interface: 'any',
    snapLength: 256,
    droppedByKernel: 3,
    filter: {expression: 'port 80', keeps: 'unknown'},
    interfaceNames: {9: 'veth9'},
  };
  const manifest = {
    ...MANIFEST_HEAD,
    ...times,
    captures: [capture],
    failures: [{node: 'logs', command: 'ipset save', message: 'not installed'}],
  };
  const files = {'logs/any.pcap': PCAP, 'logs/routes': SAMPLES.ipRoute};
  const evidence = await gather({...files, 'manifest.json': JSON.stringify(manifest)});
  const [placed] = evidence.captures;
  positionsOf(evidence, placed);
  assert.deepEqual(
    [placed.node, placed.capture.facts.filter, placed.capture.facts.droppedByKernel, placed.interfaceAt(9)],
    ['logs', 'port 80', 3, 'veth9'],
  );
  assert.deepEqual(
    [[...evidence.cluster.nodes.keys()], problemsOf(evidence)],
    [
      ['logs'],
      [
        'manifest.json: ipset save failed on logs when this was collected, so what it would show is unknown: not installed',
      ],
    ],
  );
  const newer = await gather({...files, 'manifest.json': JSON.stringify({...manifest, version: 2})});
  assert.match(problemsOf(newer).join(), /manifest.json: .*format 2.*upgrade hopline/);
});
