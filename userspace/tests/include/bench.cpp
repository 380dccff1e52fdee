// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "bench.hpp"

namespace ridge::test {

template <class Queue, class Setup> void start(Queue &queue, const Setup &setup)
{
	queue.init(setup);
}

template void start(CompletionQueue<UserEnv> &, const CqSetup<UserEnv> &);
template void start(SharedReceiveQueue<UserEnv> &, const SrqSetup<UserEnv> &);
template void start(QueuePair<UserEnv> &, const QpSetup<UserEnv> &);
template void start(CompletionQueue<KernelEnv> &, const CqSetup<KernelEnv> &);
template void start(QueuePair<KernelEnv> &, const QpSetup<KernelEnv> &);

} // namespace ridge::test
