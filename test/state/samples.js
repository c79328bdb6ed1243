// One text for each form in which people bring node state. The addresses are invented.
export const SAMPLES = {
  ipAddr: `1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536 qdisc noqueue state UNKNOWN group default qlen 1000
    link/loopback 00:00:00:00:00:00 brd 00:00:00:00:00:00
    inet 127.0.0.1/8 scope host lo
       valid_lft forever preferred_lft forever
2: eth0@if9: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1500 qdisc noqueue state UP group default
    link/ether 02:00:00:00:00:a0 brd ff:ff:ff:ff:ff:ff link-netnsid 0
    altname enp0s3
    inet 192.0.2.11/24 brd 192.0.2.255 scope global dynamic eth0
    inet 192.0.2.11/32 scope global eth0
    inet 192.0.2.99/24 scope global secondary eth0:1
3: tunl0@NONE: <NOARP> mtu 1480 qdisc noop state DOWN group default qlen 1000
    link/ipip 0.0.0.0 brd 0.0.0.0
4: overlay: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1450 qdisc noqueue state UNKNOWN group default
    link/ether 02:00:00:00:00:b1 brd ff:ff:ff:ff:ff:ff promiscuity 0
    vxlan id 1 local 192.0.2.11 dev eth0 srcport 0 0 dstport 9999 nolearning ttl auto ageing 300 udpcsum
    inet 10.77.1.0/32 scope global overlay
5: pods: <BROADCAST,MULTICAST,PROMISC,UP,LOWER_UP> mtu 1450 qdisc noqueue state UP group default
    link/ether 02:00:00:00:00:c1 brd ff:ff:ff:ff:ff:ff
    inet 10.77.1.1/24 scope global pods
6: kube-ipvs0: <BROADCAST,NOARP> mtu 1500 qdisc noop state DOWN group default
    link/ether 02:00:00:00:00:d1 brd ff:ff:ff:ff:ff:ff
    inet 10.88.0.7/32 scope global kube-ipvs0
7: vethab12cd34@if3: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1450 qdisc noqueue master pods state UP group default
    link/ether 02:00:00:00:00:a1 brd ff:ff:ff:ff:ff:ff link-netnsid 0`,
  oldIfconfig: `cni0      Link encap:Ethernet  HWaddr 02:00:00:00:00:A1
          inet addr:10.77.1.1  Bcast:0.0.0.0  Mask:255.255.255.0
          inet6 addr: fe80::ff:fe00:a1/64 Scope:Link
          UP BROADCAST RUNNING MULTICAST  MTU:1450  Metric:1
          RX packets:0 errors:0 dropped:0 overruns:0 frame:0

vethab12cd34 Link encap:Ethernet  HWaddr 02:00:00:00:00:a2
          BROADCAST MULTICAST  MTU:1450  Metric:1

eth0      Lien encap:Ethernet  HWaddr 02:00:00:00:00:a0
          inet adr:192.0.2.11  Bcast:192.0.2.255  Masque:255.255.255.0
          UP BROADCAST RUNNING MULTICAST  MTU:1500  Metric:1`,
  ipRoute: `default via 192.0.2.1 dev eth0  proto static  metric 100 
10.77.2.0/24 via 10.77.2.0 dev flannel.1 onlink
blackhole 10.77.1.0/26 proto bird
10.77.1.5 dev cali0a1b2c3d4e5 scope link mtu lock 1400
10.88.0.0/16 proto bird 
\tnexthop via 192.0.2.12 dev eth0 weight 1 
\tnexthop via 192.0.2.13 dev eth0 weight 3 
default via 198.51.100.1 dev eth1 table 2
unreachable default dev lo proto kernel metric 4294967295 error -113 pref medium`,
  routeRows: `default         192.0.2.1       0.0.0.0         UG    100    0        0 eth0
10.77.2.0       10.77.2.0       255.255.255.0   UG    0      0        0 flannel.1
10.77.1.0       0.0.0.0         255.255.255.192 U     0      0        0 *
link-local      *               255.255.0.0     U     1000   0        0 eth0
10.9.0.0        -               255.255.0.0     !     0      -        0 -`,
  ipRule: `0:\tfrom all lookup local
1024:\tfrom all fwmark 0x80/0x80 lookup main
1536:\tfrom 10.77.1.5 to 192.0.2.0/24 lookup 2
5210:\tnot from all fwmark 0xca6c lookup 51820
5220:\tfrom all uidrange 100-200 prohibit`,
  ipvsList: `IP Virtual Server version 1.2.1 (size=4096)
Prot LocalAddress:Port Scheduler Flags
  -> RemoteAddress:Port           Forward Weight ActiveConn InActConn
TCP  10.88.0.7:80 rr persistent 10800
  -> 10.77.2.9:8080               Masq    1      0          4
  -> 10.77.2.10:8080              Route   0      0          4
UDP  [fd00::7]:53 wrr
  -> [fd00:1::9]:5353             Tunnel  5      0          0
FWM  256 rr
  -> 10.77.2.11:0                 Masq    1      0          0`,
  ipvsSaved: `-A -t 10.88.0.7:80 -s rr -p 10800
-a -t 10.88.0.7:80 -r 10.77.2.9:8080 -m -w 1
-a -t 10.88.0.7:80 -r 10.77.2.10:8080 -g -w 0
-A -u [fd00::7]:53 -s wrr
-a -u [fd00::7]:53 -r [fd00:1::9]:5353 -i -w 5
-A -f 256 -s rr
-a -f 256 -r 10.77.2.11:0 -m -w 1`,
  ipvsProc: `IP Virtual Server version 1.2.1 (size=4096)
Prot LocalAddress:Port Scheduler Flags
  -> RemoteAddress:Port Forward Weight ActiveConn InActConn
TCP  0A580007:0050 rr persistent 10800 FFFFFFFF
  -> 0A4D0209:1F90      Masq    1      0          4
  -> 0A4D020A:1F90      Route   0      0          4
UDP  [fd00:0000:0000:0000:0000:0000:0000:0007]:0035 wrr 
  -> [fd00:0001:0000:0000:0000:0000:0000:0009]:14E9      Tunnel  5      0          0
FWM  00000100 rr 
  -> 0A4D020B:0000      Masq    1      0          0`,
  ipvsConnections: `IPVS connection entries
pro expire state       source             virtual            destination
TCP 14:52  ESTABLISHED 10.77.1.5:41000    10.88.0.7:80       10.77.2.9:8080`,
  conntrack: `conntrack v1.4.7 (conntrack-tools): 4 flow entries have been shown.
udp      17 29 src=10.77.1.5 dst=10.88.0.10 sport=40000 dport=53 [UNREPLIED] src=10.77.2.3 dst=10.77.1.5 sport=53 dport=40000 mark=16384 use=1
ipv4     2 tcp      6 86399 ESTABLISHED src=10.77.1.5 dst=10.88.0.7 sport=41000 dport=80 packets=3 bytes=180 src=10.77.2.9 dst=10.77.1.5 sport=8080 dport=41000 packets=2 bytes=120 [ASSURED] mark=0 secctx=system_u:object_r:unlabeled_t:s0 zone=0 use=2
\ticmp     1 29 src=10.77.1.5 dst=192.0.2.50 type=8 code=0 id=24 src=192.0.2.50 dst=192.0.2.11 type=0 code=0 id=13697 mark=0 use=1
ipv6     10 tcp      6 9 CLOSE src=fd00:0000:0000:0000:0000:0000:0000:0005 dst=fd00:0000:0000:0000:0000:0000:0000:0007 sport=1 dport=2 src=fd00:0000:0000:0000:0000:0000:0000:0007 dst=fd00:0000:0000:0000:0000:0000:0000:0005 sport=2 dport=1 mark=0 use=2`,
  counters: `cpu=0   \tfound=0 invalid=12 insert=0 insert_failed=7 drop=7 early_drop=0 error=0 search_restart=0
cpu=1   \tfound=0 invalid=1 insert=0 insert_failed=9 drop=9 early_drop=0 error=0 search_restart=0
#kernel
UdpInCsumErrors                 42                 0.0
TcpExtIPReversePathFilter       3                  0.0`,
  neighbours: `02:00:00:00:00:b2 dev overlay dst 192.0.2.12 self permanent
33:33:00:00:00:01 dev eth0 self permanent
02:00:00:00:00:e1 dev port1 master pods
10.77.2.0 dev overlay lladdr 02:00:00:00:00:b2 PERMANENT
10.77.2.7 dev overlay  FAILED
? (10.77.3.0) at 02:00:00:00:00:b3 [ether] PERM on overlay
? (10.77.1.9) at <incomplete> on pods`,
  settings: `net.ipv4.conf.all.arp_filter = 0
sysctl: reading key "net.ipv6.conf.all.stable_secret"
net.ipv4.conf.all.rp_filter = 1
net.ipv4.conf.flannel.1.rp_filter = 2
/proc/sys/net/ipv4/conf/eth0.100/rp_filter:0
/sys/devices/virtual/net/cni0/brif/vethab12/hairpin_mode = 0
$ cat /proc/sys/net/bridge/bridge-nf-call-iptables
0
$ cat /sys/class/net/vethcd34/brport/hairpin_mode
1`,
  kernelLog: `Mar  5 09:15:02 worker-a kernel: TRACE: nat:KUBE-SERVICES:rule:4 IN=cni0 OUT= SRC=10.77.1.5 DST=10.88.0.7 LEN=60 TTL=64 ID=4711 DF PROTO=TCP SPT=41000 DPT=80 SYN
[  811.000001] cni0: port 2(vethab12) entered forwarding state
[ 812.100200] IPv4: martian source 10.77.1.5 from 192.0.2.50, on dev eth1
[ 812.100300] UDP: bad checksum. From 192.0.2.11:27000 to 192.0.2.12:8472 ulen 90
[Tue Mar  5 09:15:09 2024] nf_conntrack: nf_conntrack: table full, dropping packet`,
  kubeTables: `demo   web-6d5f7c9b8-x2k4p   1/1   Running   2 (3h12m ago)   2d   10.77.2.9   worker-b   <none>   <none>
kube-system kube-proxy-x7 1/1 Running 0 2d 192.0.2.12 worker-b
demo   job-q1   0/1   Completed   0   2d   10.77.2.9   worker-b   <none>   <none>
demo   waiting   0/1   Pending   0   2d   <none>   <none>   <none>   <none>
web    NodePort   10.88.0.7   <none>   80:30080/TCP,443:30443/TCP   2d
dns    ClusterIP   10.88.0.10   <none>   53/UDP   2d
many   LoadBalancer   10.88.0.11   198.51.100.7   80:30081/TCP   2d
idle   ClusterIP   None   <none>   80/TCP   2d
sliced   ClusterIP   10.88.0.12   <none>   80/TCP   2d
NAME            CLUSTER-IP   EXTERNAL-IP   PORT(S)        AGE
svc/old         10.88.0.8    <nodes>       80:30082/TCP   2d
NAME                  READY   UP-TO-DATE   AVAILABLE   AGE
deployment.apps/web   3/3     3            3           2d
NAME       STATUS   ROLES    AGE   VERSION   INTERNAL-IP   EXTERNAL-IP   OS-IMAGE             KERNEL-VERSION   CONTAINER-RUNTIME
worker-b   Ready    <none>   2d    v1.30.1   192.0.2.12    <none>        Ubuntu 22.04.4 LTS   5.15.0           containerd://1.7
192.0.2.13   NotReady,SchedulingDisabled   2d   v1.6.1
NAME   ENDPOINTS   AGE
dns    10.77.2.3:5353,10.77.1.3:5353   2d
many   10.77.2.9:8080,10.77.1.6:8080,10.77.3.4:8080 + 2 more...   2d
idle   <none>   2d
sliced-x7k2q   IPv4   8080   10.77.2.9,10.77.1.6   2d`,
  kubeDescribe: `Name:                     web
Namespace:                demo
Labels:                   app=web
Selector:                 app=web
Type:                     NodePort
IP:                       10.88.0.7
Port:                     https  443/TCP
TargetPort:               secure/TCP
NodePort:                 https  30443/TCP
Endpoints:                10.77.2.9:8443,10.77.1.6:8443
Session Affinity:         ClientIP
External Traffic Policy:  Local
Events:                   <none>


Name:         web-1
Namespace:    demo
Node:         worker-b/192.0.2.12
Status:       Running
IP:           10.77.2.9
Containers:
  web:
    Command:
      ip route add default via 10.0.0.1 dev eth0
    Port:       8443/TCP`,
  kubeYaml: `Warning: v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice
apiVersion: v1
items:
- apiVersion: v1
  kind: Service
  metadata:
    name: web
    namespace: demo
  spec:
    clusterIP: 10.88.0.7
    ports:
    - name: https
      port: 443
      targetPort: secure
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata:
    labels:
      kubernetes.io/service-name: web
    name: web-x7k2q
    namespace: demo
  endpoints:
  - addresses:
    - 10.77.2.9
    conditions: {ready: false, serving: true, terminating: true}
    nodeName: worker-b
  ports:
  - name: https
    port: 8443
kind: List
metadata:
  resourceVersion: ""
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    flannel.alpha.coreos.com/backend-data: '{"VNI":1,"VtepMAC":"02:00:00:00:00:b2"}'
    script: |
      $ ip route
      default via 10.0.0.1 dev eth0
  name: worker-b
spec:
  podCIDR: 10.77.2.0/24`,
  rules: `*nat
:PREROUTING ACCEPT [0:0]
-A PREROUTING -d 10.88.0.7/32 -p tcp -m comment --comment "demo/web cluster IP" -m tcp --dport 80 -j DNAT --to-destination 10.77.2.9:8080
-A PREROUTING -d 10.88.0.8/32 -p tcp -m comment --comment "demo/old cluster IP" -m tcp --dport 80 -j DNAT --to-destination 10.77.2.8:8080
COMMIT`,
  tcpdump: `09:15:02.100000 IP 10.77.1.5.41000 > 10.88.0.7.80: Flags [S], seq 1000, win 64240, options [mss 1410,sackOK,TS val 77 ecr 0,nop,wscale 7], length 0
09:15:02.100900 IP 10.88.0.7.80 > 10.77.1.5.41000: Flags [S.], seq 5000, ack 1001, win 65160, options [mss 1410,sackOK,TS val 88 ecr 77,nop,wscale 7], length 0`,
};
