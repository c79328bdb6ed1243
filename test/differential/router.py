"""Plays one trial in the network namespace that it is started in: `unshare -n python3 router.py < trial.json`.

The router's interfaces are TUN devices, so a packet has been through the kernel when the write that sent it returns.
Prints, for each flow, the packets that were sent and where each came out. Node.js has no raw sockets.
"""
import fcntl, json, os, select, socket, struct, subprocess, sys

TUNSETIFF, IFF_TUN_NO_PI = 0x400454CA, 0x1001
NETLINK_NETFILTER, CT_DELETE, REQUEST_WITH_ACK = 12, 0x102, 5
TCP, UDP, SYN, ACK = 6, 17, 2, 16
CHECKSUM_AT = {TCP: 16, UDP: 6, 1: 2, 58: 2}

trial = json.load(sys.stdin)
assert not subprocess.getoutput('ip -o link show up'), 'this is not a new network namespace'
six = trial['family'] == 6
family, icmp = (socket.AF_INET6, 58) if six else (socket.AF_INET, 1)


def open_tun(name):
    fd = os.open('/dev/net/tun', os.O_RDWR)
    fcntl.ioctl(fd, TUNSETIFF, struct.pack('16sH', name.encode(), IFF_TUN_NO_PI))
    return fd


def open_listener(protocol):
    listener = socket.socket(family, socket.SOCK_RAW, protocol)
    if six:
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVHOPLIMIT, 1)
    return listener


def checksum(data):
    total = sum(struct.unpack(f'!{len(data) // 2}H', data))
    return struct.pack('!H', 0xFFFF - (total % 0xFFFF or 0xFFFF))


def addresses(packet):
    return socket.inet_pton(family, packet['src']) + socket.inet_pton(family, packet['dst'])


def segment(packet):
    protocol = packet['protocol']
    if protocol == TCP:
        data = struct.pack('!HHIIBBHI', packet['sport'], packet['dport'], *packet['numbers'], 0x50, packet['tcpFlags'], 8192, 0)
    elif protocol == UDP:
        data = struct.pack('!HHHHI', packet['sport'], packet['dport'], 12, 0, 1)
    else:
        data = struct.pack('!BBHHH', packet['icmpType'], 0, 0, packet['id'], 1)
    pseudo = b'' if protocol == 1 else addresses(packet) + struct.pack('!HH', protocol, len(data))
    at = CHECKSUM_AT[protocol]
    return data[:at] + checksum(pseudo + data) + data[at + 2:]


def inject(packet):
    data = segment(packet)
    if six:
        header = struct.pack('!IHBB', 6 << 28, len(data), packet['protocol'], packet['ttl']) + addresses(packet)
    else:
        header = struct.pack('!BBHHHBBH', 0x45, 0, 20 + len(data), 1, 0, packet['ttl'], packet['protocol'], 0) + addresses(packet)
        header = header[:10] + checksum(header) + header[12:]
    os.write(tuns[packet['interface']], header + data)


def originate(packet):
    with socket.socket(family, socket.SOCK_RAW, packet['protocol']) as sender:
        sender.setsockopt(*((socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS) if six else (socket.IPPROTO_IP, socket.IP_TTL)), packet['ttl'])
        if packet['src']:
            sender.bind((packet['src'], 0))
        try:
            # As TCP's connect does, IPv4 routes again once it has chosen a source, and IPv6 does not.
            if not six:
                sender.connect((packet['dst'], 0))
            elif packet['protocol'] != icmp:
                sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_CHECKSUM, CHECKSUM_AT[packet['protocol']])
            sender.sendto(segment({**packet, 'src': sender.getsockname()[0]}), (packet['dst'], 0))
        except OSError:
            pass  # A drop by a rule or a route.


def describe(interface, protocol, src, dst, ttl, data):
    seen = {'interface': interface, 'protocol': protocol, 'ttl': ttl, 'src': src, 'dst': socket.inet_ntop(family, dst)}
    if protocol == icmp:
        return {**seen, 'sport': None, 'dport': None, 'id': struct.unpack('!H', data[4:6])[0]}
    return {**seen, **dict(zip(['sport', 'dport'], struct.unpack('!HH', data[:4])))}


def parse(interface, data):
    if six:
        return describe(interface, data[6], socket.inet_ntop(family, data[8:24]), data[24:40], data[7], data[40:])
    return describe(interface, data[9], socket.inet_ntop(family, data[12:16]), data[16:20], data[8], data[20:])


def receive(listener):
    data, extras, _, sender = listener.recvmsg(2048, 256)
    if not six:
        return parse(None, data)
    extra = {kind: value for _, kind, value in extras}
    return describe(None, listener.proto, sender[0], extra[socket.IPV6_PKTINFO][:16], struct.unpack('i', extra[socket.IPV6_HOPLIMIT])[0], data)


def send(packet):
    """Returns the packet as it left or was delivered (then with no interface), or None."""
    (inject if packet['interface'] else originate)(packet)
    # On a busy machine the loopback device's work may be put off.
    ready = select.select([*tuns.values(), *listeners], [], [], 0 if packet['interface'] else 0.01)[0]
    seen = [parse(name, os.read(fd, 2048)) for name, fd in tuns.items() if fd in ready]
    seen += [receive(listener) for listener in listeners if listener in ready]
    assert len(seen) <= 1, seen
    return seen[0] if seen else None


def answer(seen, ttl, **fields):
    swapped = {'src': seen['dst'], 'dst': seen['src'], 'sport': seen['dport'], 'dport': seen['sport']}
    return {**seen, **swapped, 'ttl': ttl if seen['interface'] else trial['ownTtl'], **fields}


def play(first):
    conntrack.send(struct.pack('IHHII4x', 20, CT_DELETE, REQUEST_WITH_ACK, 0, 0))
    conntrack.recv(256)
    request, response = (128, 129) if six else (8, 0)
    turns = [(SYN, (100, 0), request), (SYN | ACK, (500, 101), response), (ACK, (101, 501), request)]
    exchange, packet = [], {**first, 'id': 7}
    for flags, numbers, icmp_type in turns[:trial['turns']]:
        fields = {TCP: {'tcpFlags': flags, 'numbers': numbers}, UDP: {}, icmp: {'icmpType': icmp_type}}
        packet = {**packet, **fields[packet['protocol']]}
        seen = send(packet)
        exchange.append({'sent': packet, 'seen': seen})
        if not seen:
            break
        packet = answer(seen, 64)
    return exchange


tuns = {name: open_tun(name) for name in trial['interfaces']}
subprocess.run(['sh', '-ec', trial['setup']], check=True, stdout=sys.stderr)
listeners = [open_listener(protocol) for protocol in (TCP, UDP, icmp)]
conntrack = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER)
exchanges = [play(flow) for flow in trial['flows']]
log = subprocess.run(['sh', '-ec', trial['dump']], check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
json.dump({'exchanges': exchanges, 'log': log}, sys.stdout)
