// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* `hello` waits for one message over RDMA, and `hello ADDRESS` sends it. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rdma/rdma_verbs.h>

#define CHECK(call) ((call) < 0 ? err(1, "%s", #call) : (void)0)

static char message[64] = "hello from ";

static struct rdma_cm_id *endpoint(const char *server)
{
	struct rdma_addrinfo hints = {.ai_flags = server ? 0 : RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP};
	struct ibv_qp_init_attr queues = {.cap = {1, 1, 1, 1, 0}, .sq_sig_all = 1};
	struct rdma_addrinfo *address;
	struct rdma_cm_id *id;

	if (rdma_getaddrinfo(server ? server : "0.0.0.0", "7471", &hints, &address))
		errx(1, "cannot resolve the address");
	CHECK(rdma_create_ep(&id, address, NULL, &queues));
	rdma_freeaddrinfo(address);
	return id;
}

int main(int argc, char **argv)
{
	const char *server = argc > 1 ? argv[1] : NULL;
	struct rdma_cm_id *id = endpoint(server);
	struct ibv_mr *region;
	struct ibv_wc done;

	if (!server) {
		CHECK(rdma_listen(id, 1));
		CHECK(rdma_get_request(id, &id));
	}
	region = rdma_reg_msgs(id, message, sizeof(message));
	if (!region)
		err(1, "cannot register memory");

	if (server) {
		CHECK(gethostname(message + strlen(message), sizeof(message) - strlen(message) - 1));
		CHECK(rdma_connect(id, NULL));
		CHECK(rdma_post_send(id, NULL, message, sizeof(message), region, 0));
		CHECK(rdma_get_send_comp(id, &done));
	} else {
		CHECK(rdma_post_recv(id, NULL, message, sizeof(message), region));
		CHECK(rdma_accept(id, NULL));
		CHECK(rdma_get_recv_comp(id, &done));
	}
	if (done.status != IBV_WC_SUCCESS)
		errx(1, "%s", ibv_wc_status_str(done.status));
	if (!server)
		printf("received: %.*s\n", (int)sizeof(message), message);
	return 0;
}
