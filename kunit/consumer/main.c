// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds the case and the device that a test names, and runs the one on the other. */
#include <linux/module.h>
#include <linux/proc_fs.h>

#include "consumer.h"

#define FILE_NAME "ridge-consumer"

static const struct consumer_case *const suites[] = {
	cost_cases, lifetime_cases, mad_cases, request_cases, verb_cases, shortage_cases,
};

struct known_device {
	struct list_head link;
	struct ib_device *device;
	atomic_t runs;
};

static LIST_HEAD(devices);
static LIST_HEAD(runs);
static DEFINE_MUTEX(lists_lock);
static DECLARE_WAIT_QUEUE_HEAD(run_ended);
static struct ib_client client;

bool check_at(struct run *run, bool holds, const char *text, const char *file, int line)
{
	if (!holds) {
		WRITE_ONCE(run->failed, true);
		dev_err_ratelimited(&run->device->dev, "%s:%d: expected %s\n", kbasename(file), line, text);
	}
	return holds;
}

static int add_device(struct ib_device *device)
{
	struct known_device *known = kzalloc(sizeof(*known), GFP_KERNEL);

	if (!known)
		return -ENOMEM;
	known->device = device;
	ib_set_client_data(device, &client, known);
	mutex_lock(&lists_lock);
	list_add(&known->link, &devices);
	mutex_unlock(&lists_lock);
	return 0;
}

static void remove_device(struct ib_device *device, void *data)
{
	struct known_device *known = data;
	struct run *run;

	mutex_lock(&lists_lock);
	list_del(&known->link);
	list_for_each_entry(run, &runs, link) if (run->device == device)
		WRITE_ONCE(run->is_device_going, true);
	mutex_unlock(&lists_lock);
	wait_event_idle(run_ended, !atomic_read(&known->runs));
	kfree(known);
}

static struct ib_client client = {.name = FILE_NAME, .add = add_device, .remove = remove_device};

static struct known_device *hold_device(const char *name)
{
	struct known_device *known, *found = NULL;

	mutex_lock(&lists_lock);
	list_for_each_entry(known, &devices, link) if (!strcmp(dev_name(&known->device->dev), name)) found =
		known;
	if (found)
		atomic_inc(&found->runs);
	mutex_unlock(&lists_lock);
	return found;
}

static const struct consumer_case *find_case(const char *name)
{
	for (size_t suite = 0; suite < ARRAY_SIZE(suites); suite++)
		for (const struct consumer_case *entry = suites[suite]; entry->name; entry++)
			if (!strcmp(entry->name, name))
				return entry;
	return NULL;
}

static int run_case(const struct consumer_case *chosen, struct ib_device *device)
{
	struct run run = {.device = device, .pd = ib_alloc_pd(device, 0)};

	if (IS_ERR(run.pd))
		return PTR_ERR(run.pd);
	mutex_lock(&lists_lock);
	list_add(&run.link, &runs);
	mutex_unlock(&lists_lock);

	chosen->body(&run);

	mutex_lock(&lists_lock);
	list_del(&run.link);
	mutex_unlock(&lists_lock);
	ib_dealloc_pd(run.pd);
	return run.failed ? -EPROTO : 0;
}

static ssize_t on_write(struct file *file, const char __user *text, size_t size, loff_t *position)
{
	char line[128] = {}, case_name[64], device_name[64];
	const struct consumer_case *chosen;
	struct known_device *known;
	int error;

	if (size >= sizeof(line) || copy_from_user(line, text, size) ||
	    sscanf(line, "%63s %63s", case_name, device_name) != 2)
		return -EINVAL;
	chosen = find_case(case_name);
	if (!chosen)
		return -ENOENT;
	known = hold_device(device_name);
	if (!known)
		return -ENODEV;

	error = run_case(chosen, known->device);
	atomic_dec(&known->runs);
	wake_up(&run_ended);
	return error ?: size;
}

static ssize_t on_read(struct file *file, char __user *text, size_t size, loff_t *position)
{
	char lines[256];
	size_t length = 0;
	struct run *run;

	mutex_lock(&lists_lock);
	list_for_each_entry(run, &runs, link) if (READ_ONCE(run->is_waiting)) length +=
		scnprintf(lines + length, sizeof(lines) - length, "%s\n", dev_name(&run->device->dev));
	mutex_unlock(&lists_lock);
	return simple_read_from_buffer(text, size, position, lines, length);
}

static const struct proc_ops file_operations = {.proc_read = on_read, .proc_write = on_write};

static int __init consumer_init(void)
{
	int error = ib_register_client(&client);

	if (!error && !proc_create(FILE_NAME, 0600, NULL, &file_operations)) {
		ib_unregister_client(&client);
		error = -ENOMEM;
	}
	return error;
}
module_init(consumer_init);

static void __exit consumer_exit(void)
{
	remove_proc_entry(FILE_NAME, NULL);
	ib_unregister_client(&client);
}
module_exit(consumer_exit);

MODULE_DESCRIPTION("Tests of an RDMA device by a kernel consumer");
MODULE_LICENSE("Dual BSD/GPL");
