flyball_layer(policy LINKS flyball_govern Threads::Threads)
target_include_directories(flyball_policy SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
