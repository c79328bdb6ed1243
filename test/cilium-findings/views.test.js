import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {runHopline} from '../support/hopline.js';
import {monitorDrop, sample} from './sample.js';

const [folder] = sample([], {
  'node1/monitor.txt': monitorDrop('FIB lookup failed', '10.244.22.196:40000 -> 10.1.1.1:80'),
});
const {stdout} = runHopline(['explain', '.', '--html', 'page.html'], {cwd: folder});
const flat = text => text.replace(/\s+/g, ' ');

test('the timeline has the Service, the identity in the VNI, and the lines of the maps', () => {
  for (const line of [
    /socket may have been called as a Service, which socket load balancing hides Service default\/vault \(10\.96\.0\.53:80\) node1\/cilium-bpf-lb-list\.txt:30/,
    /VNI: identity 48830 \(app=client\)/,
    /DNAT to 10\.244\.78\.122:8080, backend 1 of 1 of 192\.168\.0\.107:30085 in the lb map node1\/cilium-bpf-lb-list\.txt:47/,
    /out of vxlan BPF into the pod, past any capture on lxcf584a7e7269c node2\/cilium-endpoint-list\.txt:3 reply/,
    /out of vxlan BPF into the pod, past any capture on lxcde84e380220b ─/,
    /as its entry in the NAT map shows node1\/cilium-bpf-nat-list\.txt:4/,
  ])
    assert.match(flat(stdout), line);
});

test('what no capture holds is said below the timelines', () => {
  assert.match(flat(stdout), /unseen a call to default\/empty \(10\.96\.0\.52:80\) would fail on node1, node2/);
  assert.match(flat(stdout), /unseen Cilium's monitor on node1 shows drops .* 10\.244\.22\.196:40000 → 10\.1\.1\.1:80/);
});

test("the page unfolds the walk through Cilium's programs", () => {
  const page = flat(readFileSync(join(folder, 'page.html'), 'utf8').replace(/<[^>]*>/g, ' '));
  assert.match(
    page,
    /the walk through node2 .* ingress policy DROP the ingress policy of endpoint 99 has no row for identity 48830/,
  );
  assert.match(page, /BPF node port DNAT 192\.168\.0\.107:30085 ⇒ 10\.244\.78\.122:8080/);
});
