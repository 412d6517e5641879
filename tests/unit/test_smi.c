#include "probes/smi/smi.h"
#include "tests/unit/support.h"

#define BANNER "| NVIDIA-SMI 570.10     Driver Version: 570.10     CUDA Version: 12.8 |\n"
#define ROW(index, name, fan, memory, mig)                          \
    "|   " index "  " name "   On  | 00000000:1A:00.0 Off |  0 |\n" \
    "| " fan "  30C  P0  70W / 700W | " memory " | 0%  Default |\n" \
    "|                | | " mig " |\n+-----+-----+-----+\n"

static ll_smi_output read_text(const char *text)
{
    ll_smi_output output;
    assert_ok(ll_smi_read(&output, arena, text));
    return output;
}

static void assert_mebibytes(ll_interval bytes, uint64_t low, uint64_t end)
{
    assert_int_equal(bytes.low, low * LL_MIB);
    assert_int_equal(bytes.high, end * LL_MIB - 1);
}

DEFINE_TEST(a_table_gives_each_total_as_an_interval_and_no_capacity)
{
    ll_smi_report report =
        read_text("== a banner ==\nNOTE: 64MB\n" BANNER ROW("0", "NVIDIA L4", "N/A", "3MiB / 23034MiB", "N/A")
                      ROW("1", "NVIDIA GeForce ...", "ERR!", "0MiB /  8192MiB",
                          "N/A") "|    0   N/A  N/A   77   C   python   900MiB |\n")
            .report;
    assert_int_equal(report.gpus.count, 2);
    assert_string_equal(report.driver, "570.10");
    assert_string_equal(report.gpus.items[0].name, "NVIDIA L4");
    assert_mebibytes(report.gpus.items[0].total, 23034, 23035);
    assert_mebibytes(report.gpus.items[1].total, 8192, 8193);
    ll_interval capacity;
    assert_false(ll_smi_capacity(&capacity, &report.gpus.items[0]));
}

DEFINE_TEST(a_missing_figure_is_not_zero_and_not_a_process_s_usage)
{
    ll_smi_output output = read_text("  total used free\nMem:  119  90  2  0  27  27\n" BANNER ROW(
        "0", "NVIDIA GB10", "N/A", "Not Supported", "N/A") "|    0   N/A  N/A   77   C   python   85000MiB |\n");
    assert_int_equal(output.report.gpus.count, 1);
    assert_int_equal(output.report.gpus.items[0].total.high, 0);
    assert_mebibytes(output.host_memory, UINT64_C(119) * 1024, UINT64_C(120) * 1024);
    assert_int_equal(read_text("NVIDIA GB10, 12.1, 580.1.2, [N/A]").report.gpus.items[0].chip.target.cuda, 121);
    assert_int_equal(read_text(BANNER ROW("0", "A", "N/A", "N/A /  N/A", "N/A")).report.gpus.items[0].total.high, 0);
}

DEFINE_TEST(mig_devices_are_slices_of_their_gpu_in_every_form)
{
    const char *const forms[] = {
        BANNER ROW(
            "0", "A100", "N/A", "9MiB / 40960MiB",
            "Enabled") "|  0   2   0   0  |  6MiB / 19968MiB | 42  0 | 3 0 2 0 0 |\n|   |  0MiB / 32767MiB |  |  |\n"
                       "|  0   2   1   1  |  6MiB / 19968MiB | 14  0 | 3 0 2 0 0 |\n",
        "GPU 00000000:07:00.0\n  Product Name : A100\n  MIG Mode\n    Current : Enabled\n    Pending : Disabled\n"
        "  MIG Device\n    GPU Instance ID : 2\n    FB Memory Usage\n      Total : 19968 MiB\n"
        "  MIG Device\n    GPU Instance ID : 2\n    FB Memory Usage\n      Total : 19968 MiB\n      Reserved : 0 MiB\n"
        "  FB Memory Usage\n    Total : 40960 MiB\n    Reserved : 500 MiB\n  BAR1 Memory Usage\n    Total : 65536 "
        "MiB\n",
        "<nvidia_smi_log><gpu id='0'><product_name>A100</product_name><mig_mode><current_mig>Enabled</current_mig>"
        "</mig_mode><empty/><mig_devices><mig_device><fb_memory_usage><total>19968 MiB</total></fb_memory_usage>"
        "</mig_device></mig_devices><fb_memory_usage><total>40960 MiB</total><reserved>500 MiB</reserved>"
        "</fb_memory_usage></gpu></nvidia_smi_log>"};
    for (size_t i = 0; i < LL_COUNT(forms); i++) {
        ll_smi_report report = read_text(forms[i]).report;
        const ll_smi_gpu *gpu = report.gpus.items;
        ll_interval capacity;
        assert_true(report.gpus.count == 1 && gpu->mig && gpu->slices.count == 1);
        assert_string_equal(gpu->name, "A100");
        assert_mebibytes(gpu->total, 40960, 40961);
        assert_mebibytes(gpu->slices.items[0], 19968, 19969);
        assert_false(ll_smi_capacity(&capacity, gpu));
    }
}

DEFINE_TEST(the_capacity_is_the_total_less_the_reserve_with_both_roundings)
{
    const char *const forms[] = {
        "name, memory.total [MiB], memory.reserved [MiB]\nNVIDIA H100, 81559 MiB, 480 MiB\n",
        "$ nvidia-smi --query-gpu=name,memory.total\nmemory.reserved;\"name\";memory.total\r\n480;H100;81559\r\n;;\r\n",
        "Index, Name, Memory Total [MiB], MEMORY_RESERVED\n0, H100, 81559, 480\n0, H100, 81559, 480\n",
    };
    for (size_t i = 0; i < LL_COUNT(forms); i++) {
        ll_smi_report report = read_text(forms[i]).report;
        ll_interval capacity = {0};
        assert_true(report.gpus.count == 1 && ll_smi_capacity(&capacity, report.gpus.items));
        assert_mebibytes(capacity, 81078, 81080);
    }
}

DEFINE_TEST(what_holds_no_reading_says_why)
{
    static const char *const cases[][2] = {
        {"", "no reading"},
        {"GPU 0: NVIDIA L4 (UUID: GPU-1234)\n", "nvidia-smi -L"},
        {"\tGPU0\tCPU Affinity\nGPU0\t X \t0-7\n", "nvidia-smi topo"},
        {"NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", "could not reach the driver"},
        {"name, memory.used [MiB]\nNVIDIA L4, 2000 MiB\n", "no memory.total column"},
        {"NVIDIA L4, 2000 MiB, 23034 MiB\n", "which figure is the total"},
        {"name;memory.total [MiB]\nL4;23.034\n", "not a whole number"},
        {"name, memory.total [MiB]\nL4, 23,034\n", "3 cells under 2 headings"},
        {BANNER "|   0  NVIDIA L4   On  | 00000000:1A:00.0 Off |  0 |\n", "cut off"},
        {"GPU 00000000:07:00.0\n  Product Name : L4\n", "cut off"},
        {"<nvidia_smi_log><gpu><product_name>L4</prod", "cut off"},
    };
    ll_smi_output output;
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_fails(ll_smi_read(&output, arena, cases[i][0]), LL_EINVALID, cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_table_gives_each_total_as_an_interval_and_no_capacity),
        TEST(a_missing_figure_is_not_zero_and_not_a_process_s_usage),
        TEST(mig_devices_are_slices_of_their_gpu_in_every_form),
        TEST(the_capacity_is_the_total_less_the_reserve_with_both_roundings),
        TEST(what_holds_no_reading_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
