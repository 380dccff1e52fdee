// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Instructions for a frame, in whichever driver has eth0 and eth1. Writing to the parameter `xdp` measures,
 * and logs the result. Under `scripts/lab run --icount` the cycle counter counts instructions. Each count is
 * also a stretch between two marks, which userspace/bench/jobs/counter.cpp splits by function.
 *
 * The module takes each NAPI poll as if it were scheduled, so an interrupt only marks it as missed. It then
 * calls the marked polls itself, with interrupts off. A received frame is counted through GRO, up to an
 * rx_handler.
 */
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/ip.h>
#include <linux/module.h>
#include <linux/rtnetlink.h>
#include <linux/tcp.h>
#include <linux/timex.h>
#include <linux/version.h>
#include <net/ip.h>
#include <net/tcp.h>

#define WARM_UP 4
#define ROUNDS 16
#define MSS 1460
#define HEADERS (ETH_HLEN + sizeof(struct iphdr) + sizeof(struct tcphdr))
/* As obeying.c has them. */
#define TEST_TYPE 0x88b5
enum order { NO_ORDER, TO_DROP, TO_REFLECT = 4 };

struct row {
	const char *name;
	unsigned int size; /* without the FCS */
	unsigned int batch;
	enum order order;
};

static const struct row plain_rows[] = {
	{"64 bytes", 60, 16}, {"1,500 bytes", 1500, 16}, {"64 KiB burst", HEADERS + 44 * MSS, 1}, {}};
static const struct row xdp_rows[] = {{"XDP drop", 60, 16, TO_DROP}, {"XDP send", 60, 16, TO_REFLECT}, {}};

static struct net_device *sender, *receiver;
static unsigned int outstanding, stretches;

/* As mark.hpp has it. */
static void mark(void)
{
#ifdef CONFIG_X86
	asm volatile(".byte 0x0f, 0x1f, 0x80; .ascii \"RDGE\"" ::: "memory");
#endif
}

static __always_inline cycles_t start_count(void)
{
	mark();
	return get_cycles();
}

static __always_inline cycles_t end_count(cycles_t start)
{
	const cycles_t count = get_cycles() - start;

	mark();
	stretches++;
	return count;
}

static void note_completion(struct sk_buff *skb)
{
	outstanding--;
}

static rx_handler_result_t discard(struct sk_buff **skb)
{
	consume_skb(*skb);
	return RX_HANDLER_CONSUMED;
}

static void add_tcp_headers(struct sk_buff *skb, unsigned int size)
{
	static u16 flow;
	struct iphdr *ip = skb_put(skb, sizeof(*ip));
	struct tcphdr *tcp = skb_put(skb, sizeof(*tcp));

	*ip = (struct iphdr){.version = 4,
			     .ihl = 5,
			     .ttl = 64,
			     .protocol = IPPROTO_TCP,
			     .tot_len = htons(size - ETH_HLEN),
			     .frag_off = htons(IP_DF)};
	ip->saddr = htonl(0x0a000001);
	ip->daddr = htonl(0x0a000002);
	ip_send_check(ip);
	/* GRO merges only what belongs to one burst. */
	*tcp = (struct tcphdr){.source = htons(++flow), .dest = htons(9), .doff = 5, .ack = 1, .psh = 1};
	tcp->check = ~tcp_v4_check(size - ETH_HLEN - sizeof(*ip), ip->saddr, ip->daddr, 0);

	skb_set_network_header(skb, ETH_HLEN);
	skb_partial_csum_set(skb, ETH_HLEN + sizeof(*ip), offsetof(struct tcphdr, check));
}

/* As TCP makes it: the headers are linear, and all but a tiny payload is in pages of up to 32 KiB. */
static struct sk_buff *make_frame(const struct row *row)
{
	struct sk_buff *skb = alloc_skb(MAX_TCP_HEADER, GFP_KERNEL | __GFP_NOFAIL);
	struct ethhdr *ethernet = skb_put(skb, ETH_HLEN);

	skb_reset_mac_header(skb);
	ether_addr_copy(ethernet->h_dest, receiver->dev_addr);
	ether_addr_copy(ethernet->h_source, sender->dev_addr);
	skb->protocol = ethernet->h_proto = htons(row->order ? TEST_TYPE : ETH_P_IP);
	skb->dev = sender;
	skb->destructor = note_completion;
	if (row->order)
		skb_put_u8(skb, row->order);
	else
		add_tcp_headers(skb, row->size);

	if (row->size <= ETH_ZLEN)
		skb_put_zero(skb, row->size - skb->len);
	while (skb->len < row->size) {
		const unsigned int size = min_t(unsigned int, row->size - skb->len, SZ_32K);
		struct page *page = alloc_pages(GFP_KERNEL | __GFP_COMP | __GFP_ZERO, get_order(size));

		BUG_ON(!page);
		skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, page, 0, size, size);
	}
	if (row->size > HEADERS + MSS) {
		skb_shinfo(skb)->gso_type = SKB_GSO_TCPV4;
		skb_shinfo(skb)->gso_size = MSS;
		skb_shinfo(skb)->gso_segs = (row->size - HEADERS) / MSS;
	}
	return skb;
}

/* The stack asks for the features first, and a driver may have work there too. */
static u64 count_send(struct sk_buff *skb)
{
	struct netdev_queue *queue = netdev_get_tx_queue(sender, 0);
	cycles_t start, count;

	outstanding++;
	__netif_tx_lock_bh(queue);
	local_irq_disable();
	start = start_count();
	WARN_ON(!(netif_skb_features(skb) & NETIF_F_SG) || netdev_start_xmit(skb, sender, queue, false));
	count = end_count(start);
	local_irq_enable();
	__netif_tx_unlock_bh(queue);
	return count;
}

/* Adds to `frames` what the polls have received. */
static u64 count_polls(struct net_device *netdev, unsigned int *frames)
{
	struct napi_struct *napi;
	u64 count = 0;

	local_bh_disable();
	local_irq_disable();
	list_for_each_entry(napi, &netdev->napi_list, dev_list)
	{
		if (!test_and_clear_bit(NAPI_STATE_MISSED, &napi->state))
			continue;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 4, 0)
		napi->list_owner = smp_processor_id();
#endif
		const cycles_t start = start_count();

		*frames += napi->poll(napi, NAPI_POLL_WEIGHT);
		count += end_count(start);
		napi_schedule_prep(napi);
	}
	local_irq_enable();
	local_bh_enable();
	return count;
}

/* The round's stretches are those from `first` up to `end`. */
static void log_round(const char *side, const struct row *row, u64 count, unsigned int first,
		      unsigned int end)
{
	pr_info("instructions|%s%s|%u|%llu|%u|%u\n", side, row->name, row->batch, count, first, end);
}

static int measure(const struct row *row)
{
	const unsigned int wanted = row->batch * DIV_ROUND_UP(row->size - HEADERS, MSS);

	for (int round = -WARM_UP, tries = 0; round < ROUNDS; tries++) {
		const unsigned int first = stretches;
		unsigned int received = 0, reflected = 0, passes = 0, turn = 0;
		u64 send = 0, receive = 0;

		for (unsigned int index = 0; index < row->batch; index++)
			send += count_send(make_frame(row));
		for (; outstanding > 0 || received < wanted; passes++) {
			if (passes > 1000 || tries > 20 * ROUNDS)
				return -ETIMEDOUT;
			msleep(60);
			send += count_polls(sender, &reflected);
			turn = stretches;
			receive += count_polls(receiver, &received);
		}
		/* A round that the card had not finished has paid for more polls. */
		if (passes != 1 || round++ < 0)
			continue;
		if (!row->order)
			log_round("send and complete, ", row, send, first, turn);
		log_round(row->order ? "" : "receive, ", row, receive, turn, stretches);
	}
	return 0;
}

static void take_over(struct net_device *netdev)
{
	struct napi_struct *napi;

	WARN_ON(netdev_rx_handler_register(netdev, discard, NULL));
	list_for_each_entry(napi, &netdev->napi_list, dev_list) while (!napi_schedule_prep(napi)) msleep(10);
}

static void give_back(struct net_device *netdev)
{
	struct napi_struct *napi;

	local_bh_disable();
	list_for_each_entry(napi, &netdev->napi_list, dev_list) __napi_schedule(napi);
	local_bh_enable();
	netdev_rx_handler_unregister(netdev);
}

static int measure_rows(const char *text, const struct kernel_param *parameter)
{
	int error = -ENETDOWN;
	bool xdp;

	if (kstrtobool(text, &xdp))
		return -EINVAL;
	rtnl_lock();
	sender = __dev_get_by_name(&init_net, "eth0");
	receiver = __dev_get_by_name(&init_net, "eth1");
	if (sender && receiver && netif_oper_up(sender) && netif_oper_up(receiver)) {
		take_over(sender);
		take_over(receiver);
		error = 0;
		for (const struct row *row = xdp ? xdp_rows : plain_rows; row->name && !error; row++)
			error = measure(row);
		give_back(sender);
		give_back(receiver);
	}
	rtnl_unlock();
	return error;
}
module_param_call(xdp, measure_rows, NULL, NULL, 0200);
MODULE_PARM_DESC(xdp, "Whether eth1 runs obeying.bpf");

MODULE_DESCRIPTION("Counts a network driver's instructions for each frame");
MODULE_LICENSE("Dual BSD/GPL");
