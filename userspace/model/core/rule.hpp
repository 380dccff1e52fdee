// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the silicon expects of a driver. Documentation/model.md explains each rule under its number.
#pragma once

namespace ridge::model {

enum class Rule : unsigned {
	quiet_reset = 1,
	reset_semaphores = 2,
	command_register = 3,
	command_lifetime = 4,
	bring_up_order = 5,
	doorbell_halves = 6,
	doorbell_page = 7,
	chunk_alignment = 8,
	table_alignment = 9,
	icm_mapped = 10,
	icm_zeroed = 11,
	reserved_objects = 12,
	eq_doorbell_pages = 13,
	translation_cache = 14,
	mtt_present = 15,
	sinai_key = 16,
	key_match = 17,
	privileged_keys = 18,
	eq_consumer_index = 19,
	eq_rearm = 20,
	entry_hand_back = 21,
	owner_initialisation = 22,
	owner_first = 23,
	cq_overrun = 24,
	cq_arm_record = 25,
	cq_disarm = 26,
	error_chain = 27,
	qp_cleanup = 28,
	cq_resize = 29,
	send_headroom = 30,
	send_stamps = 31,
	wqe_write_order = 32,
	inline_boundary = 33,
	blueflame_copy = 34,
	wqe_links = 35,
	doorbell_count = 36,
	receive_list = 37,
	arbel_records = 38,
	special_qps = 39,
	qp_transition = 40,
};

} // namespace ridge::model
