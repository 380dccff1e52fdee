// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Two ranks swap random messages, from one byte up to the sizes that go by RDMA, and print their checksums.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

enum { LARGEST = 1 << 20 };

static const uint64_t fnv_basis = 0xcbf29ce484222325, fnv_prime = 0x100000001b3;

static uint64_t add_to_checksum(uint64_t sum, const uint8_t *bytes, int count)
{
	for (int i = 0; i < count; ++i)
		sum = (sum ^ bytes[i]) * fnv_prime;
	return sum;
}

int main(int argc, char **argv)
{
	static uint8_t out[LARGEST], in[LARGEST];
	uint64_t sent = fnv_basis, received = fnv_basis;
	char host[MPI_MAX_PROCESSOR_NAME];
	int rank, host_length;

	// MPI ends the job at any error.
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Get_processor_name(host, &host_length);

	srandom(rank + 1);
	for (int size = 1; size <= LARGEST; size *= 4) {
		for (int i = 0; i < size; ++i)
			out[i] = random();
		MPI_Sendrecv(out, size, MPI_BYTE, 1 - rank, 0, in, size, MPI_BYTE, 1 - rank, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		sent = add_to_checksum(sent, out, size);
		received = add_to_checksum(received, in, size);
	}
	printf("%s sent %016" PRIx64 " received %016" PRIx64 "\n", host, sent, received);
	return MPI_Finalize();
}
