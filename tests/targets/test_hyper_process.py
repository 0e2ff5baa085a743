from platform_data_assets.targets.hyper_process import start_hyper


def test_a_tuning_parameter_that_hyper_does_not_know_is_left_out():
    with start_hyper({"no_such_parameter": "1"}) as hyper, hyper.connect() as connection:
        assert connection.execute_scalar_query("SELECT 1") == 1
