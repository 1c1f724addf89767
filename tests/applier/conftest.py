from tests.support.applier import applier  # noqa: F401
