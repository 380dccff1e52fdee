// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An XDP program that does to a test frame what its first byte of data asks. frames.py has the same list. */

enum { ABORTED, DROP, PASS, TX };
enum order { TO_PASS, TO_DROP, TO_ABORT, TO_SHORTEN, TO_REFLECT, TO_REDIRECT };

struct xdp_md {
	unsigned int data, data_end, data_meta, ingress_ifindex;
};

struct __attribute__((packed)) frame {
	unsigned char destination[6], source[6], type[2], order, ifindex;
};

static long (*const redirect)(unsigned int ifindex, unsigned long flags) = (void *)23;
static long (*const adjust_tail)(struct xdp_md *context, int bytes) = (void *)65;

__attribute__((section("xdp"))) int obey(struct xdp_md *context)
{
	struct frame *frame = (void *)(long)context->data;

	if ((void *)(frame + 1) > (void *)(long)context->data_end || frame->type[0] != 0x88 ||
	    frame->type[1] != 0xb5)
		return PASS;
	switch (frame->order) {
	case TO_PASS:
		return PASS;
	case TO_DROP:
		return DROP;
	case TO_SHORTEN:
		return adjust_tail(context, -10) ? ABORTED : PASS;
	case TO_REFLECT:
	case TO_REDIRECT:
		__builtin_memcpy(frame->destination, frame->source, sizeof(frame->source));
		frame->source[0] = 0x0a;
		return frame->order == TO_REFLECT ? TX : redirect(frame->ifindex, 0);
	default:
		return ABORTED;
	}
}

__attribute__((section("license"))) char licence[] = "Dual BSD/GPL";
