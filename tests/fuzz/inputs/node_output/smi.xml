<?xml version="1.0" ?>
<nvidia_smi_log><driver_version>550.1</driver_version><attached_gpus>2</attached_gpus>
<gpu id="00000001:00:00.0"><product_name>A &amp; B</product_name>
<mig_mode><current_mig>Enabled</current_mig></mig_mode>
<ecc_errors><volatile><dram_uncorrectable>2</dram_uncorrectable></volatile></ecc_errors>
<retired_pages><double_bit_retirement><retired_count>1</retired_count></double_bit_retirement></retired_pages>
<fabric><state>Completed</state><status>N/A</status></fabric></gpu></nvidia_smi_log>
