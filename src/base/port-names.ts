import {readFileSync} from 'node:fs';

/** The names that tools print without -n. Distributions differ, so several spellings stand for one port. */
const USUAL = `echo 7, discard 9, daytime 13, ftp-data 20, ftp 21, ssh 22, telnet 23, smtp 25, time 37, whois 43,
nicname 43, domain 53, bootps 67, bootpc 68, tftp 69, finger 79, http 80, www 80, www-http 80, kerberos 88, pop3 110,
sunrpc 111, rpcbind 111, auth 113, ntp 123, netbios-ns 137, netbios-dgm 138, netbios-ssn 139, imap 143, imap2 143,
snmp 161, snmptrap 162, snmp-trap 162, bgp 179, ldap 389, https 443, microsoft-ds 445, submissions 465, isakmp 500,
shell 514, syslog 514, dhcpv6-client 546, dhcpv6-server 547, submission 587, ldaps 636, domain-s 853, rsync 873,
imaps 993, pop3s 995, socks 1080, openvpn 1194, ms-sql-s 1433, ncube-lm 1521, radius 1812, mqtt 1883, ssdp 1900,
nfs 2049, eforward 2181, docker 2375, docker-s 2376, etcd-client 2379, etcd-server 2380, hbci 3000, squid 3128,
iscsi-target 3260, mysql 3306, ms-wbt-server 3389, bfd-control 3784, pxc-spvr-ft 4002, epmd 4369, pharos 4443,
ipsec-nat-t 4500, vxlan 4789, vxlan-gpe 4790, commplex-main 5000, commplex-link 5001, targus-getdata1 5201, sip 5060,
mdns 5353, llmnr 5355, hostmon 5355, postgresql 5432, postgres 5432, amqps 5671, amqp 5672, x11 6000, geneve 6081,
redis 6379, sun-sr-https 6443, irdmi 8000, http-alt 8080, webcache 8080, tproxy 8081, us-cli 8082, us-srv 8083,
radan-http 8088, intermapper 8181, pcsync-https 8443, otv 8472, ddi-tcp-1 8888, cslistener 9000, etlservicemgr 9001,
websm 9090, xmltec-xmlmail 9091, XmlIpcRegSvc 9092, jetdirect 9100, wap-wsp 9200, git 9418, distinct 9999,
webmin 10000, ndmp 10000, zabbix-agent 10050, zabbix-trapper 10051, memcache 11211`;

let numbers: Map<string, number> | undefined;

/** The port that a service name stands for. The text may come from another machine, so the usual names come first. */
export function portNumber(name: string): number | undefined {
  numbers ??= new Map([...localServices(), ...usualServices()]);
  return numbers.get(name);
}

const usualServices = (): [string, number][] =>
  [...USUAL.matchAll(/(\S+) (\d+)/g)].map(([, name, port]) => [name, Number(port)]);

function localServices(): [string, number][] {
  try {
    const entries = readFileSync('/etc/services', 'utf8').matchAll(/^([^#\s]+)[ \t]+(\d+)\/\w+([^#\n]*)/gm);
    return [...entries].flatMap(([, name, port, aliases]) =>
      [name, ...(aliases.match(/\S+/g) ?? [])].map((each): [string, number] => [each, Number(port)]),
    );
  } catch {
    return [];
  }
}
