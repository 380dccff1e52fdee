// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Runs a GoogleTest program's tests, as far as their markers are wanted.
#include <iostream>
#include <map>
#include <sstream>

#include "markers/markers.hpp"

namespace ridge::test {
namespace {

constexpr int usage_error = 2;
constexpr const char *usage = R"(Besides GoogleTest's options:
  --with=MARKER,...     only the tests that have one of these; if repeated, one of each list
  --without=MARKER,...  only the tests that have none of these
  --list-markers        lists the chosen tests with their markers, and runs none
The markers are)";

// Tests are marked before main(), so these are made at their first use.
Markers &known_markers()
{
	static Markers known;
	return known;
}

std::map<TestName, Markers> &marks()
{
	static std::map<TestName, Markers> made;
	return made;
}

// GoogleTest names a value's test INSTANCE/SUITE.TEST/VALUE.
Markers markers_of(const testing::TestInfo &info)
{
	const std::string long_suite = info.test_suite_name(), long_test = info.name();
	const std::string suite = long_suite.substr(long_suite.find('/') + 1);
	const std::string test = long_test.substr(0, long_test.find('/'));
	const std::string value = long_test.substr(std::min(test.size() + 1, long_test.size()));

	Markers markers;
	for (const TestName &name : {TestName{suite}, TestName{suite, test}, TestName{.value = value}})
		markers.merge(Markers{marks()[name]});
	return markers;
}

bool overlap(const Markers &one, const Markers &other)
{
	return std::ranges::find_first_of(one, other) != one.end();
}

Markers parse_markers(const std::string &list)
{
	Markers markers;
	std::istringstream names{list};
	for (std::string name; getline(names, name, ',');) {
		if (!known_markers().contains(name))
			throw std::invalid_argument("there is no marker '" + name + "'");
		markers.insert(name);
	}
	return markers;
}

struct Choice {
	void parse(const std::string &option)
	{
		const std::string list = option.substr(option.find('=') + 1);
		if (option.starts_with("--with="))
			wanted.push_back(parse_markers(list));
		else if (option.starts_with("--without="))
			unwanted.merge(parse_markers(list));
		else if (option == "--list-markers")
			only_lists = true;
		else
			throw std::invalid_argument("there is no option " + option);
	}

	bool takes(const Markers &markers) const
	{
		return !overlap(markers, unwanted) && std::ranges::all_of(wanted, [&](const Markers &some) {
			return overlap(markers, some);
		});
	}

	std::vector<Markers> wanted;
	Markers unwanted;
	bool only_lists = false;
};

void print_line(std::ostream &stream, const std::string &start, const Markers &markers)
{
	stream << start;
	for (const std::string &name : markers)
		stream << ' ' << name;
	stream << '\n';
}

std::map<std::string, Markers> all_tests()
{
	std::map<std::string, Markers> tests;
	const testing::UnitTest &program = *testing::UnitTest::GetInstance();
	for (int place = 0; place < program.total_test_suite_count(); ++place) {
		const testing::TestSuite &suite = *program.GetTestSuite(place);
		for (int index = 0; index < suite.total_test_count(); ++index) {
			const testing::TestInfo &test = *suite.GetTestInfo(index);
			tests[std::string{suite.name()} + '.' + test.name()] = markers_of(test);
		}
	}
	return tests;
}

int run(const Choice &choice)
{
	// Unwanted tests join the negative part of any --gtest_filter.
	std::string filter = GTEST_FLAG_GET(filter);
	if (filter.find('-') == std::string::npos)
		filter += '-';
	for (const auto &[name, markers] : all_tests())
		if (!choice.takes(markers))
			filter += ':' + name;
		else if (choice.only_lists)
			print_line(std::cout, name, markers);
	GTEST_FLAG_SET(filter, filter);
	return choice.only_lists ? 0 : RUN_ALL_TESTS();
}

} // namespace

std::string declare_marker(const char *name)
{
	known_markers().insert(name);
	return name;
}

bool mark(const TestName &tests, const Markers &markers)
{
	marks()[tests].insert(markers.begin(), markers.end());
	return true;
}

} // namespace ridge::test

int main(int count, char **arguments)
{
	using namespace ridge::test;
	testing::InitGoogleTest(&count, arguments);
	Choice choice;
	try {
		for (int index = 1; index < count; ++index)
			choice.parse(arguments[index]);
	} catch (const std::invalid_argument &error) {
		print_line(std::cerr, std::string{error.what()} + ". " + usage, known_markers());
		return usage_error;
	}
	return run(choice);
}
