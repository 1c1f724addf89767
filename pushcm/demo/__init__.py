"""The sample site, pushed to throwaway SSH hosts that this process serves itself."""
