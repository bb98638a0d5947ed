/* What is left of long C++ and Rust names in a narrow column. */
#include "tests/unit/support/scene.h"

#include "ui/widgets/labels.h"

static void assert_drawn(const char *const *names, size_t count, int width,
			 const char *const *expected)
{
	struct canvas canvas = { .is_utf8 = true };
	struct name_set set = { 0 };

	canvas_resize(&canvas, width, (int)count);
	for (size_t i = 0; i < count; i++)
		name_set_add(&set, &canvas, names[i]);
	for (size_t i = 0; i < count; i++) {
		struct pen pen = canvas_pen(&canvas, (int)i);

		labels_put_name_among(&pen, PLAIN, &set, names[i]);

		char *text = canvas_row_text(&canvas, (int)i);

		assert_string_equal(text, expected[i]);
		free(text);
	}
	name_set_free(&set);
	canvas_free(&canvas);
}

TEST(a_name_gives_up_what_says_least_first)
{
	static const char *const cases[][2] = {
		{ "std::vector<geometry::Point, std::allocator<geometry::Point> >::push_back",
		  "std::vector<>::push_back" },
		{ "core::ptr::drop_in_place<alloc::vec::Vec<alloc::string::String>>",
		  "core::ptr::drop_in_place<Vec<>>" },
		{ "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop",
		  "<Vec<T,A> as Drop>::drop" },
		{ "<serde_json::de::Deserializer<R> as serde::de::Deserializer>::deserialize_any",
		  "Deserializer<>::deserialize_any" },
		{ "tokio::runtime::scheduler::worker::run::{{closure}}::{{closure}}",
		  "run::{{closure}}::{{closure}}" },
		{ "server::Pool::start(int, server::Options "
		  "const&)::{lambda(server::Job&)#1}::operator()",
		  "start()::{lambda()#1}::operator()" },
		{ "logging::(anonymous namespace)::Stream<std::__cxx11::string>::operator<<",
		  "Stream<string>::operator<<" },
		{ "github.com/example/shop/net/http.(*Server).Serve", "http.(*Server).Serve" },
		{ "shop::store::Connection::execute_query[f(a::b)]",
		  "Connection::execute_query[f(a::b)]" },
		{ "Loader.read_batches.<locals>.read_one_row", "Loader.read_batches.read_one_row" },
		{ "RecordLoader.read_all_batches.<locals>.<listcomp>",
		  "read_all_batches.<listcomp>" },
		{ "parse_the_request_line.constprop.0.isra.0",
		  "parse_the_req…e.constprop.0.isra.0" },
		{ "libtensor-kernels-avx2.so.12.4.1+0x1a2b3c", "libtensor-kernels-avx2+0x1a2b3c" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_drawn(&cases[i][0], 1, 34, &cases[i][1]);
}

TEST(names_that_would_look_alike_keep_what_tells_them_apart)
{
	static const char *const names[] = {
		"engine::Multiply<engine::Matrix<float, engine::RowMajor>, engine::Tile<4> >::run",
		"engine::Multiply<engine::Matrix<float, engine::RowMajor>, engine::Tile<8> >::run",
		"engine::Multiply<engine::Matrix<double, engine::RowMajor>, engine::Tile<4> >::run",
		"storage::detail::reference::Table::lookup",
		"storage::detail::optimised::Table::lookup",
		"storage::detail::optimised::Table::insert",
	};
	static const char *const expected[] = {
		"Multiply<>::run …float,4…",
		"Multiply<>::run …float,8…",
		"Multiply<>::run …double…",
	};

	assert_drawn(names, 3, 25, expected);
	assert_drawn(names + 3, 3, 23,
		     (const char *const[]){ "lookup …reference…", "lookup …optimised…",
					    "Table::insert" });
}

TEST(a_type_is_told_by_its_own_name_and_not_its_namespace)
{
	static const char *const names[] = {
		"index::Table<std::map<int, int>, std::vector<int> >::fill",
		"index::Table<std::map<int, int>, double>::fill",
	};
	static const char *const expected[] = { "Table<>::fill …vector…",
						"Table<>::fill …double…" };

	assert_drawn(names, 2, 24, expected);
	assert_drawn(names, 2, 8, (const char *const[]){ "fill", "fill" });
}

TEST(a_python_function_is_followed_by_its_module)
{
	static const char *const files[][2] = { { "sub", "/usr/lib/python3.11/re/__init__.py" },
						{ "load", "/srv/shop/orders.py" } };
	struct scene scene;

	scene_open_empty(&scene, 80, 24);
	scene.worker = stage_actor(&scene.stage, 4121, "engine");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		stage_call(&scene.stage, &scene.worker, files[i][0]);
		stage_info(&scene.stage, files[i][0])->language = string_copy("python");
		stage_info(&scene.stage, files[i][0])->file = string_copy(files[i][1]);
		stage_run(&scene.stage, &scene.worker, SECOND);
	}
	stage_end_interval(&scene.stage);
	ui_history_changed(scene.ui);
	scene_draw(&scene);
	assert_contains(scene.text, "sub  re\n");
	assert_contains(scene.text, "load  orders\n");
	scene_close(&scene);
}

TEST(values_that_differ_only_in_the_middle_are_told_apart)
{
	static const char *const names[] = {
		"run[UPDATE pgbench_tellers SET balance = balance + ? WHERE id = ?]",
		"run[UPDATE pgbench_branches SET balance = balance + ? WHERE id = ?]",
	};
	static const char *const expected[] = { "run[UPDA…ERE id = ?] …pgbench_tellers…",
						"run[UPD…ERE id = ?] …pgbench_branches…" };

	assert_drawn(names, 2, 38, expected);
}
