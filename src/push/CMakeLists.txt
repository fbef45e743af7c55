dnprof_library(push dnprof_export http_parser jansson mbedtls mbedx509 mbedcrypto pthread)
